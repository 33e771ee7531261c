rules:
  - name: a
    match:
      path:
        - login
        - https://example.com/login
        - /search?q=1
        - /users/:id
        - /api*
        - /a/**/b
        - /a/{id}/{id}
        - /a//b
        - /a, /b
        - ^/api/.*
        - prefix: /api/*
    limit: 5/minute
