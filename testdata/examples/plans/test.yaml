rules: rules.yaml
tests:
  - name: an upgrade raises the limit and keeps the usage
    steps:
      - send: &free
          url: /api/orders
          jwt:
            sub: u1
        times: 10
        expect: allow
      - send: *free
        expect:
          rule: plan-rate
      - send: &pro
          url: /api/orders
          jwt:
            sub: u1
            plan: pro
        times: 90
        expect: allow
      - send: *pro
        expect: deny

  - name: a contract brings its own rate
    steps:
      - send: &contract
          url: /api/orders
          jwt:
            sub: u2
            plan: enterprise
            rate: 3/second
        times: 3
        expect: allow
      - send: *contract
        expect:
          retry_after: 1

  - name: a spent quota returns with the new month
    start: 2027-01-31T23:49:00Z
    steps:
      - &hundred
        send: *pro
        times: 100
        expect: allow
      - &minute
        wait: 1m
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - *hundred
      - *minute
      - send: *free
        expect:
          rule: plan-quota
          retry_after: 60
      - *minute
      - send: *free
        expect: allow
