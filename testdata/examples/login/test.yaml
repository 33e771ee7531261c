rules: rules.yaml
tests:
  - name: the sixth login starts a ban, which retries do not extend
    steps:
      - send: &login
          method: POST
          url: https://example.com/login
          ip: 198.51.100.7
        times: 5
        expect: allow
      - send: *login
        expect:
          status: 429
          rule: login
          retry_after: 900
      - wait: 14m
      - send: *login
        expect:
          retry_after: 60
      - wait: 1m
      - send: *login
        expect: allow

  - name: respelling the path is no way round, and other addresses are not affected
    steps:
      - send: *login
        times: 5
      - send:
          <<: *login
          url: https://example.com//%6Cogin/?x=1
        expect: deny
      - send:
          <<: *login
          ip: 198.51.100.8
        expect: allow
