rules:
  - name: a
    limit:5/minute
    key: path
