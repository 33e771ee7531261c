package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"extauthz/internal/authz"
	"extauthz/internal/explain"
	"extauthz/internal/jwt"
	"extauthz/pkg/rules"
)

// keyWait is how long explain waits for signing keys.
const keyWait = 3 * time.Second

func explainCommand() *cobra.Command {
	var trial trialFlags
	var in explain.Input
	var data []string
	command := &cobra.Command{
		Use:   "explain --rules PATH [flags] URL",
		Short: "Show what the rules make of a request",
		Long: `Show what the rules make of a request, given as to curl: each rule that applies, with its
key and limits, why the others do not, and the answer to a caller that has spent nothing.
The request is not sent, and no server's counters are touched.`,
		Example: `  extauthz explain --rules rules.yaml -X POST --ip 198.51.100.7 https://example.com/login
  extauthz explain --rules rules.yaml -H 'X-Api-Key: k1' /api/orders`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if in.Body, err = curlBody(data, c.InOrStdin()); err != nil {
				return err
			}
			in.URL = args[0]
			if in.Method == "" && len(data) > 0 {
				in.Method = "POST" // even for an empty body
			}
			request, err := in.Request()
			if err != nil {
				return usageError{err}
			}
			return runExplain(c, &trial, request)
		},
	}
	trial.attach(command)
	f := command.Flags()
	f.StringVarP(&in.Method, "request", "X", "", "the request's `METHOD` (default GET, or POST with -d)")
	f.StringArrayVarP(&in.Headers, "header", "H", nil, "a header, as `'Name: value'`; may repeat")
	f.StringArrayVarP(&data, "data", "d", nil, "the `BODY`, or @FILE, or @- for standard input; repeats are joined by &")
	f.StringVar(&in.IP, "ip", explain.DefaultIP, "the `ADDRESS` that connects to Envoy")
	methods := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	cobra.CheckErr(command.RegisterFlagCompletionFunc("request", cobra.FixedCompletions(methods, cobra.ShellCompDirectiveNoFileComp)))
	return command
}

func runExplain(c *cobra.Command, trial *trialFlags, request *rules.Request) error {
	set, hasher, err := trial.load()
	if err != nil {
		return err
	}
	verifier := jwt.New(slog.New(slog.DiscardHandler), time.Now)
	defer verifier.Close()
	// Keys are fetched only if a rule needs the claims of a token.
	loadKeys := sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(c.Context(), keyWait)
		defer cancel()
		verifier.SetIssuers(set.Issuers())
		verifier.Wait(ctx)
	})
	request.Verify = func(token string) (map[string]any, error) {
		loadKeys()
		return verifier.Verify(token)
	}
	report, err := explain.Explain(set, hasher, request)
	if err != nil {
		return err
	}
	for _, status := range verifier.Status() {
		if !status.Loaded {
			note := fmt.Sprintf("The keys of %s did not load within %v. %s", status.Issuer, keyWait, status.LastError)
			report.Notes = append(report.Notes, strings.TrimSpace(note))
		}
	}
	return trial.print(c.OutOrStdout(), report)
}

// curlBody joins the values of -d as curl does, except that a file keeps all but its final line breaks.
func curlBody(data []string, stdin io.Reader) (string, error) {
	var parts []string
	for _, part := range data {
		if path, isFile := strings.CutPrefix(part, "@"); isFile {
			content, err := readBody(path, stdin)
			if err != nil {
				return "", err
			}
			part = strings.TrimRight(content, "\r\n")
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "&"), nil
}

func readBody(path string, stdin io.Reader) (string, error) {
	f, err := openInput(path, stdin)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, authz.MaxCheckSize+1))
	if len(content) > authz.MaxCheckSize {
		return "", fmt.Errorf("@%s is larger than %d MiB, which is the most that the server accepts", path, authz.MaxCheckSize>>20)
	}
	return string(content), err
}
