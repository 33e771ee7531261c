rules:
  - name: a
    match:
      path:
        regex: "/v\d+/.*"
    limit: 5/minute
