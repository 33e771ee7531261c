rules:
  - name: login
    match:
      path: /login
      shadow: true
    limit: 5/minute
    method: POST
    status: 403
ban: 15m
