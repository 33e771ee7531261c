rules:
  - limit: 5/minute
  - name: my rule
    limit: 5/minute
  - name: login
    limit: 5/minute
  - name: Login
