rules:
  - name: a
    key: header.x-api-key or ip
    limit: 5/minute
