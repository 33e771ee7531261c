rules:
  - name: a
    limit: 5/minute

  - name: b
    key: path
   limit: 5/minute
  - name: c
    limit: 5/minute
