package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"extauthz/internal/explain"
	"extauthz/internal/jwt"
	"extauthz/pkg/rules"
)

const (
	// keyWait is how long explain waits for signing keys.
	keyWait = 3 * time.Second
	// largestBody is the largest check that the server accepts.
	largestBody = 16 << 20
)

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
			if in.URL = args[0]; in.Method == "" && len(data) > 0 {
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
	if len(set.Issuers()) > 0 {
		request.Verify = func(token string) (map[string]any, error) {
			loadKeys()
			return verifier.Verify(token)
		}
	}
	report, err := explain.Explain(set, hasher, request)
	if err != nil {
		return err
	}
	for _, status := range verifier.Status() {
		if !status.Loaded {
			report.Notes = append(report.Notes, strings.TrimSpace(fmt.Sprintf("The keys of %s did not load within %v. %s", status.Issuer, keyWait, status.LastError)))
		}
	}
	return trial.print(c.OutOrStdout(), report)
}

// curlBody joins the values of -d as curl does, except that a file keeps all but its final line breaks.
func curlBody(data []string, stdin io.Reader) (string, error) {
	var parts []string
	for _, part := range data {
		if path, isFile := strings.CutPrefix(part, "@"); isFile {
			f, err := openInput(path, stdin)
			if err != nil {
				return "", err
			}
			content, err := io.ReadAll(io.LimitReader(f, largestBody+1))
			if _ = f.Close(); err != nil {
				return "", err
			}
			if len(content) > largestBody {
				return "", fmt.Errorf("%s is larger than %d MiB, which is the most that the server accepts", part, largestBody>>20)
			}
			part = strings.TrimRight(string(content), "\r\n")
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "&"), nil
}

// openInput opens a file, or standard input for "-".
func openInput(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}
