package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"extauthz/internal/accesslog"
	"extauthz/internal/heapfloor"
	"extauthz/internal/replay"
	"extauthz/internal/terminal"
)

func replayCommand() *cobra.Command {
	var trial trialFlags
	command := &cobra.Command{
		Use:   "replay --rules PATH [flags] LOG...",
		Short: "Run access logs through the rules",
		Long: `Run access logs through the rules at the logs' own times, and report for each rule who
would have been denied, when, and how much callers ask for at their peak.

A log is in Envoy's or Istio's default format, text or JSON, or in the combined log format.
It may be gzipped, and - is standard input. Several logs are merged by time.`,
		Example: `  extauthz replay --rules rules.yaml access.log access.log.1.gz
  kubectl logs -n istio-system deploy/istio-ingressgateway | extauthz replay --rules rules.yaml -`,
		RunE: func(c *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usageError{errors.New("name a log, or - for standard input")}
			}
			if len(slices.Compact(slices.Sorted(slices.Values(paths)))) < len(paths) {
				return usageError{errors.New("a log is named twice, which would count its requests twice")}
			}
			return runReplay(c, &trial, paths)
		},
	}
	trial.attach(command)
	return command
}

func runReplay(c *cobra.Command, trial *trialFlags, paths []string) error {
	set, hasher, err := trial.load()
	if err != nil {
		return err
	}
	defer heapfloor.Raise()()
	bar := progressbar.NewOptions64(totalSize(paths),
		progressbar.OptionSetWriter(c.ErrOrStderr()), progressbar.OptionSetVisibility(terminal.Is(c.ErrOrStderr())),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	var logs []accesslog.Source
	for _, path := range paths {
		f, err := openInput(path, c.InOrStdin())
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		if path == "-" {
			path = "standard input"
		}
		logs = append(logs, accesslog.Source{Name: path, Reader: io.TeeReader(f, progress{bar})})
	}
	report, err := replay.Run(c.Context(), set, hasher, logs)
	if _ = bar.Finish(); err != nil {
		return err
	}
	return trial.print(c.OutOrStdout(), report)
}

// progress moves a bar on, and never fails: a log that is still being written outgrows its bar.
type progress struct{ bar *progressbar.ProgressBar }

func (p progress) Write(b []byte) (int, error) {
	_ = p.bar.Add(len(b))
	return len(b), nil
}

// totalSize is -1 if it cannot be known.
func totalSize(paths []string) (total int64) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return -1
		}
		total += info.Size()
	}
	return total
}
