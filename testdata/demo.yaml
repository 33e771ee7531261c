# The rules behind `make demo`, `make run` and `docker compose up`. Edits apply at once.
client_ip: peer

rules:
  - name: login
    match:
      method: POST
      path: /login
    key: ip
    limit: 3/minute

  - name: api
    match:
      path: /api/**
    key: header.x-api-key or ip
    limit: [5/second, 100/minute]

  # Always 429, so one curl proves that limiting is on.
  - name: ratelimit-check
    match:
      path: /ratelimit-check
    limit: 0/s
