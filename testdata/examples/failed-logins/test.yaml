rules: rules.yaml
tests:
  - name: logins that succeed are free
    steps:
      - send: &login
          method: POST
          url: /login
          ip: 198.51.100.7
        times: 20
        respond:
          status: 200
        expect: allow

  - name: five failures end in a ban
    steps:
      - send: *login
        times: 5
        respond:
          status: 401
        expect: allow
      - send: *login
        expect:
          status: 429
          retry_after: 15m

  - name: guesses that await their answers are limited, but start no ban
    steps:
      - send: *login
        times: 5
        expect: allow
      - send: *login
        expect:
          status: 429
          retry_after: 10m
