rules:
  - name: a
    limit: *standard
  - name: b
    limit: 5/minute
