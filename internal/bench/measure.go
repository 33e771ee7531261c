package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"extauthz/internal/bench/load"
	"extauthz/internal/testbed"
)

// measure does one run, and fails unless its answers were right.
func (b bench) measure(t testbed.T, r run) figures {
	if r.command != nil {
		return r.command(t).measure(t)
	}
	s := b.deploy(t, r)
	l := s.load
	l.Keys, l.InOrder, l.InFlight, l.Rate = r.callers(), r.inOrder, r.inFlight, r.rate
	l.Warmup, l.Duration = b.duration/4, b.duration
	if r.calls > 0 {
		l.Calls, l.Warmup, l.Duration = r.calls, 0, 10*time.Minute
	}
	runtime.GC() // So that the driver does not collect the last run's garbage during this one.

	start, before := time.Now(), s.usage(t)
	result := b.drive(t, r, s, l)
	after := s.usage(t)

	calls := float64(result.Allowed + result.Denied)
	got := figures{
		decisions:  result.PerSecond(),
		p50:        float64(result.Latency(0.5)) / float64(time.Microsecond),
		p99:        float64(result.Latency(0.99)) / float64(time.Microsecond),
		limiterCPU: (after.limiterCPU - before.limiterCPU) / calls,
		redisCPU:   (after.redisCPU - before.redisCPU) / calls,
		redisBytes: (after.redisBytes - before.redisBytes) / float64(l.Keys),
		memory:     peakMemory(s.limiter.Pid()),
	}
	got[totalCPU] = got[limiterCPU] + got[redisCPU]
	if r.envoy {
		got[requests] = got[decisions]
		delete(got, decisions)
	}

	probed, err := r.probe(l).Run()
	testbed.Must(t, err)
	if s.sidecar != nil {
		testbed.Must(t, checkMetrics(s.sidecar))
	}
	testbed.Must(t, r.quota(start, time.Now()).check(result, probed))
	return got
}

// drive sends the load, beside the reloads and the profile that go with it.
func (b bench) drive(t testbed.T, r run, s *setup, l load.Load) *load.Result {
	ctx, cancel := context.WithCancel(context.Background())
	var beside errgroup.Group
	if r.reloading {
		beside.Go(func() error {
			for tick := time.Tick(time.Second / 2); ctx.Err() == nil; <-tick {
				s.limiter.Signal(syscall.SIGHUP)
			}
			return nil
		})
	}
	if b.profiles != "" && s.sidecar != nil {
		beside.Go(func() error {
			time.Sleep(l.Warmup)
			return b.saveProfile(s.sidecar, r.name)
		})
	}
	result, err := l.Run()
	cancel()
	testbed.Must(t, beside.Wait())
	testbed.Must(t, err)
	return result
}

func (b bench) saveProfile(s *testbed.Sidecar, name string) error {
	profile, err := get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", s.Admin, max(1, b.duration/time.Second)))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.profiles, 0o755); err != nil {
		return err
	}
	name = regexp.MustCompile(`\W+`).ReplaceAllString(strings.ToLower(name), "-")
	return os.WriteFile(filepath.Join(b.profiles, name+".pprof"), []byte(profile), 0o644)
}

// checkMetrics reports a sidecar that did less than its whole job.
func checkMetrics(s *testbed.Sidecar) error {
	text, err := get("http://" + s.Metrics + "/metrics")
	if err != nil {
		return err
	}
	for name, want := range map[string]string{"extauthz_fallbacks_total": "0", "extauthz_rules_last_reload_successful": "1"} {
		found := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (.*)$`).FindAllStringSubmatch(text, -1)
		if found == nil {
			return fmt.Errorf("the metrics lack %s", name)
		}
		for _, series := range found {
			if series[1] != want {
				return fmt.Errorf("the metrics have %s, want %s", series[0], want)
			}
		}
	}
	return nil
}

func get(url string) (string, error) {
	resp, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// A usage is what a setup's processes have consumed so far. CPU times are in microseconds.
type usage struct{ limiterCPU, redisCPU, redisBytes float64 }

func (s *setup) usage(t testbed.T) usage {
	u := usage{limiterCPU: cpuTime(s.limiter.Pid())}
	for _, redis := range s.redises {
		info, err := redis.Client.Info(context.Background()).Result()
		testbed.Must(t, err)
		u.redisCPU += 1e6 * (number(info, "used_cpu_sys:") + number(info, "used_cpu_user:"))
		u.redisBytes += number(info, "used_memory:") - number(info, "mem_clients_normal:")
	}
	return u
}

// cpuTime returns a process's user plus system time in microseconds, or NaN where there is no /proc.
func cpuTime(pid int) float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return math.NaN()
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	return (number(fields[11], "") + number(fields[12], "")) * 1e4 // from hundredths of a second
}

// peakMemory returns the most that a process has had resident, in MB, or NaN.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return number(string(status), "VmHWM:") * 1024 / 1e6
}

// number returns the number on the first line that starts with a label, or NaN.
func number(text, label string) float64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			if n, err := strconv.ParseFloat(strings.Trim(rest, " \t\r\nkB"), 64); err == nil {
				return n
			}
		}
	}
	return math.NaN()
}
