rules: rules.yaml
tests:
  - name: each user has 100 in any minute
    steps:
      - send: &first
          url: /orders
          headers:
            x-user-id: 1
        times: 60
        expect: allow
      - wait: 30s
      - send: *first
        times: 40
        expect: allow
      - send: *first
        expect:
          status: 429
          retry_after: 30
      - send:
          url: /orders
          headers:
            x-user-id: 2
        expect:
          headers:
            x-ratelimit-remaining: 99
      - wait: 30s
      - send: *first
        times: 60
        expect: allow
      - send: *first
        expect: deny

  - name: requests without the header share one counter
    steps:
      - send:
          url: /orders
          ip: 198.51.100.7
        times: 100
        expect: allow
      - send:
          url: /orders
          ip: 198.51.100.8
        expect: deny
