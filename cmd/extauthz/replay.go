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
	bar := newProgress(c.ErrOrStderr(), totalSize(paths))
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
		logs = append(logs, accesslog.Source{Name: path, Reader: io.TeeReader(f, bar)})
	}
	report, err := replay.Run(c.Context(), set, hasher, logs)
	_ = bar.Finish()
	if err != nil {
		return err
	}
	return trial.print(c.OutOrStdout(), report)
}

// A progress is a bar of the bytes read, which shows only on a terminal.
type progress struct{ *progressbar.ProgressBar }

func newProgress(w io.Writer, total int64) progress {
	return progress{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(w), progressbar.OptionSetVisibility(terminal.Is(w)),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

// Write never fails, as the bar's own would for a log that is still being written, and so outgrows it.
func (p progress) Write(b []byte) (int, error) {
	_ = p.Add(len(b))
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
