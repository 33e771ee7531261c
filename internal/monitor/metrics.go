package monitor

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"extauthz/internal/engine"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("extauthz_"+name, help, labels, nil)
}

// No label's value comes from a request, so callers cannot add series.
var (
	decisionsDesc   = describe("decisions_total", "What each rule made of the requests that it matched.", "rule", "verdict")
	missingKeysDesc = describe("missing_keys_total", "Requests that lacked a part of the rule's key, and so shared a counter.", "rule")
	unjudgedDesc    = describe("rule_unjudged", "1 while the rule meets requests that it cannot judge. The log says why.", "rule")
	durationDesc    = describe("check_duration_seconds", "Time to decide a Check, less any hold in a leaky bucket.")
	refusalsDesc    = describe("refusals_total", "Checks whose request was not let through.")
	fallbacksDesc   = describe("fallbacks_total", "Checks decided without Redis, by on_error.")
	redisUpDesc     = describe("redis_up", "1 if Redis is deciding, and 0 while any request may be decided without it.")
	evictionsDesc   = describe("evictions_total", "Counters in this process that were dropped early, for want of room.")
	localBytesDesc  = describe("local_store_bytes", "Memory taken by the counters in this process.")
	rulesDesc       = describe("rules", "Rules in force.")
	reloadOKDesc    = describe("rules_last_reload_successful", "0 if the rules files were refused, and older rules are in force.")
	loadedAtDesc    = describe("rules_loaded_timestamp_seconds", "When the rules in force were loaded.")
	reportsDesc     = describe("reports_total", "Access log reports for after_response rules.", "result")
	noReportsDesc   = describe("reports_missing", "1 while after_response rules are charging and no access log report arrives.")
	jwtKeysDesc     = describe("jwt_keys", "Signing keys loaded for the issuer.", "issuer")
	jwtLoadOKDesc   = describe("jwt_last_load_successful", "0 if the issuer's keys have not loaded, or the latest refresh failed.", "issuer")
	buildDesc       = describe("build_info", "Always 1.", "version")
)

func newBatchHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "extauthz_batch_size", Help: "Jobs in each trip to Redis.", Buckets: prometheus.ExponentialBuckets(1, 2, 9),
	})
}

// MetricsHandler serves /metrics.
func (m *Monitor) MetricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, m.batches, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct{ *Monitor }

// Describe names nothing, since which metrics there are depends on the rules of the moment.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect reads the counters.
func (c collector) Collect(out chan<- prometheus.Metric) {
	s := sink(out)
	out <- c.stripes.durationHistogram()
	s.counter(refusalsDesc, c.stripes.refused())
	s.counter(fallbacksDesc, c.stripes.fallbacks())
	s.counter(reportsDesc, c.reports.settled.Load(), "settled")
	s.counter(reportsDesc, c.reports.failed.Load(), "failed")
	s.gauge(noReportsDesc, bit(c.reports.missing.Load()))
	s.gauge(buildDesc, 1, c.Version)

	store := c.Engine.Limiter.Status()
	if store.Store != "embedded" {
		s.gauge(redisUpDesc, bit(store.Up))
	}
	s.counter(evictionsDesc, store.Evictions)
	s.gauge(localBytesDesc, float64(store.LocalBytes))
	for _, issuer := range c.Verifier.Status() {
		s.gauge(jwtKeysDesc, float64(issuer.Keys), issuer.Issuer)
		s.gauge(jwtLoadOKDesc, bit(issuer.Loaded && issuer.LastError == ""), issuer.Issuer)
	}
	c.collectRules(s)
}

// collectRules starts each rule with two series. The rarer ones appear when they first have something
// to say, since thousands of rules would otherwise give tens of thousands of zeros.
func (c collector) collectRules(s sink) {
	table := c.currentTable()
	for i, rule := range table.set.Rules() {
		t, denied := table.tallies[i], engine.Denied
		if rule.Shadow {
			denied = engine.ShadowDenied
		}
		for v := range engine.Verdict(len(engine.VerdictNames)) {
			if n := t.count(v); n > 0 || v == engine.Allowed || v == denied {
				s.counter(decisionsDesc, n, t.name, v.String())
			}
		}
		if n := t.missingKeys(); n > 0 {
			s.counter(missingKeysDesc, n, t.name)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	s.gauge(rulesDesc, float64(len(table.tallies)))
	s.gauge(reloadOKDesc, bit(c.lastReload.Error == ""))
	s.gauge(loadedAtDesc, float64(c.lastReload.LoadedAt.Unix()))
	for _, t := range table.tallies {
		if !t.problem.lastSeen.IsZero() {
			s.gauge(unjudgedDesc, bit(t.problem.reason != ""), t.name)
		}
	}
}

type sink chan<- prometheus.Metric

func (s sink) counter(desc *prometheus.Desc, n uint64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
