rules: rules.yaml
tests:
  - name: the tighter limit objects, but only the one in force denies
    steps:
      - send: &search
          url: /search?q=envoy
          headers:
            x-api-key: k1
        times: 3
        expect:
          status: 200
          rule: ""
      - send: *search
        times: 7
        expect:
          status: 200
          rule: search-tighter
      - send: *search
        expect:
          status: 429
          rule: search
