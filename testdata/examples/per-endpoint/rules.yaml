# A fixed window for each user on each endpoint.
rules:
  - name: per-endpoint
    match:
      path:
        - /users/{id}
        - /users/{id}/orders
        - /orders/{id}
        - /search
    key:
      - header.x-user-id
      # The pattern that matched, so /users/1 and /users/2 are one endpoint.
      - route
    algorithm: fixed
    limit: 10/minute
