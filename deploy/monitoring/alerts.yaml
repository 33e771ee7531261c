# Prometheus alert rules for extauthz. docs/operating.md says what to do about each.
# "Each deployment" means each job and namespace: add labels there if one Prometheus sees several clusters.
groups:
  - name: extauthz
    rules:
      # A proxy that fails open shows no error when it is not wired to extauthz, or cannot reach it.
      # One idle replica is normal, so the whole deployment must be silent.
      - alert: ExtauthzNoChecks
        expr: sum by (job, namespace) (rate(extauthz_check_duration_seconds_count[5m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No Check arrives, so nothing is being limited
          description: See that the proxy has the ext_authz filter, and that its cluster reaches the --listen address.

      - alert: ExtauthzAbsent
        expr: absent(extauthz_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No extauthz is running, or none is scraped
          description: A proxy that fails open is letting every request through.

      - alert: ExtauthzRedisDown
        expr: extauthz_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use Redis"
          description: Rules follow their on_error. The log and the admin page give the cause.

      # Outages too short for ExtauthzRedisDown still loosen the limits.
      - alert: ExtauthzFallingBack
        expr: |
          sum by (job, namespace) (rate(extauthz_fallbacks_total[5m]))
            / sum by (job, namespace) (rate(extauthz_check_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of Checks are decided without Redis"
          description: Redis is slow, overloaded or flapping. Compare its latency with --redis-timeout.

      - alert: ExtauthzReloadFailed
        expr: extauthz_rules_last_reload_successful == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its rules files"
          description: The last good rules are in force, but a restart would fail. The log and the admin page give the file and line.

      - alert: ExtauthzRuleUnjudged
        expr: max by (job, namespace, rule) (extauthz_rule_unjudged) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rule {{ $labels.rule }} cannot be judged
          description: The proxy forwards no body, or JWT keys have never loaded. The log and the admin page say which.

      - alert: ExtauthzReportsMissing
        expr: max by (job, namespace) (extauthz_reports_missing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rules with after_response get no reports, so no charge is corrected
          description: Add Envoy's gRPC access log to the listener, pointed at the same cluster as ext_authz.

      - alert: ExtauthzJWTKeysStale
        expr: extauthz_jwt_last_load_successful == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load the keys of {{ $labels.issuer }}"
          description: Tokens signed with a newer key have no claims. The log and the admin page give the cause.

      - alert: ExtauthzSlow
        expr: histogram_quantile(0.99, sum by (job, namespace, le) (rate(extauthz_check_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One Check in a hundred takes over 50 ms
          description: Look at Redis's latency, and at whether the sidecar's CPU is throttled.

      - alert: ExtauthzEvicting
        expr: rate(extauthz_evictions_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is dropping live counters for want of room"
          description: Callers whose counters are dropped start afresh. Use Redis, or bring it back.
