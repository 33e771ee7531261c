rules: rules.yaml
tests:
  - name: the tokens used replace the estimate
    steps:
      - send: &chat
          url: /v1/chat/completions
          headers:
            authorization: Bearer k1
          body:
            max_tokens: 30000
        respond:
          headers:
            x-tokens-used: 500
        expect:
          headers:
            x-ratelimit-remaining: 10000
      - send: *chat
        expect:
          headers:
            x-ratelimit-remaining: 9500

  - name: an excess is waited out
    steps:
      - send: &short
          <<: *chat
          body:
            max_tokens: 10
        respond:
          headers:
            x-tokens-used: 50000
        expect: allow
      - send: *short
        expect:
          retry_after: 60
      - wait: 1m
      - send: *short
        expect: allow
