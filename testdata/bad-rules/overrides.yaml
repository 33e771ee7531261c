client_ip: peer
rules:
  - name: a
    match:
      path: /api/**
    unless:
      ip: 10.0.0.0/8
    limit: 5/minute
    overrides:
      - match:
          jwt.plan: [pro, enterprise]
        limit: 50/minute
      - match:
          jwt.plan: enterprise
          method: GET
        limit: unlimited
      - match:
          path: /admin/**
        limit: 1/minute
      - match:
          ip: 10.1.0.0/16
        cost: 0
  - name: b
    limit: 5/minute
    overrides:
      - limit: 50/minute
      - match:
          method: GET
