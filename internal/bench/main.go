// Bench measures extauthz beside another limiter, and prints a Markdown table.
//
// The peer is the envoyproxy/ratelimit binary that RATELIMIT_BIN names, and with -extra also the
// Limitador that LIMITADOR_BIN names. An absent peer's place goes to a gRPC server that does nothing.
// Every run has new processes and an empty Redis, all on loopback, and scores only if its answers
// were right. CPU time and memory are read from Linux's /proc.
//
// It exits 1 if a run failed. A missed target shows in the table alone.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"time"

	"extauthz/internal/testbed"
)

// A bench is the settings that all runs share.
type bench struct {
	peer, limitador string // the peers' binaries, or empty
	rounds          int
	duration        time.Duration
	profiles        string // a folder, or empty
}

func main() {
	log.SetFlags(0)
	if addr := os.Getenv(nothingVariable); addr != "" {
		log.Fatal(serveNothing(addr))
	}
	b := bench{peer: os.Getenv("RATELIMIT_BIN"), limitador: os.Getenv("LIMITADOR_BIN")}
	only := regexp.MustCompile("")
	flag.Func("rows", "run only the rows whose workload and figure match this `regexp`, in any case", func(s string) (err error) {
		only, err = regexp.Compile("(?i)" + s)
		return err
	})
	flag.IntVar(&b.rounds, "rounds", 3, "how many rounds to take the median of; Redis bytes, 3 million callers and replay run once")
	flag.DurationVar(&b.duration, "duration", 0, "how long each run is timed, after a warm-up of a quarter of that (default 4s; 1s with -extra)")
	flag.StringVar(&b.profiles, "profile", "", "save a CPU profile of each extauthz run in this `folder`, which slows it a little")
	extra := flag.Bool("extra", false, "time the features that the headline rows leave out, in place of those")
	chart := flag.String("chart", "", "also draw the decisions a second, ours and the peer's, in this SVG `file`")
	flag.Parse()

	table, duration := headline, 4*time.Second
	if *extra {
		table, duration = extras, time.Second
	}
	b.duration = cmp.Or(b.duration, duration)
	rows := slices.DeleteFunc(table(), func(r row) bool { return !only.MatchString(r.label + " " + r.figure.name) })
	if len(rows) == 0 || b.rounds < 1 || b.duration < 0 || flag.NArg() > 0 {
		log.Print("bench takes no arguments, and needs a row to match -rows, a round and a duration")
		flag.Usage()
		os.Exit(2)
	}
	if b.peer == "" {
		without(peer, rows)
	}
	if b.limitador == "" {
		without(limitador, rows)
	}
	if err := testbed.Run(func(t testbed.T) { testbed.Binary(t) }); err != nil {
		log.Fatal(err)
	}

	results, err := b.runRounds(rows)
	fmt.Print(markdown(rows, results))
	if *chart != "" {
		err = errors.Join(err, saveChart(*chart, rows, results))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// runRounds does, in each round, every run that the rows need. Alternate rounds go backwards, so
// that a machine that drifts favours neither side. A run that fails once has no figures at all.
func (b bench) runRounds(rows []row) (results, error) {
	var runs []run
	for _, row := range rows {
		our := run{row.workload, ours}
		if !slices.Contains(runs, our) {
			// A run goes right before the one that it is held against, so that both meet the same machine.
			at := slices.Index(runs, row.other)
			if at < 0 {
				at = len(runs)
			}
			runs = slices.Insert(runs, at, our)
		}
		if row.other.workload != nil && !slices.Contains(runs, row.other) {
			runs = append(runs, row.other)
		}
	}
	all := results{}
	var failures []error
	for round := 1; round <= b.rounds; round++ {
		for _, r := range runs {
			if round > 1 && (r.once || all[r] == nil) {
				continue
			}
			var got figures
			err := testbed.Run(func(t testbed.T) { got = b.measure(t, r) })
			if err != nil {
				log.Printf("round %d of %d: %v: failed: %v", round, b.rounds, r, err)
				failures = append(failures, fmt.Errorf("%v: %w", r, err))
				delete(all, r)
				continue
			}
			log.Printf("round %d of %d: %v: %v", round, b.rounds, r, got)
			all[r] = append(all[r], got)
		}
		slices.Reverse(runs)
	}
	return all, errors.Join(failures...)
}
