rules:
  - name: a
    match: {path: /users/{id}}
    limit: 5/minute
