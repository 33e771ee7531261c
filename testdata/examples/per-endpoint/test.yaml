rules: rules.yaml
tests:
  - name: a pattern is one endpoint, and each has its own window
    steps:
      - send: &user
          url: /users/1
          headers:
            x-user-id: 7
        times: 10
        expect: allow
      - wait: 45s
      - send:
          <<: *user
          url: /users/2
        expect:
          rule: per-endpoint
          retry_after: 15
      - send:
          <<: *user
          url: /users/1/orders
        expect: allow
      - wait: 15s
      - send: *user
        times: 10
        expect: allow
