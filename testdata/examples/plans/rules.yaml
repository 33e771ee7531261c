# Plans by JWT claim: a rate, and a quota for each calendar month.
#
# The claims come from Envoy's jwt_authn filter. Where that runs after extauthz, as in Istio,
# add a top-level `jwt:` list and extauthz verifies the tokens itself.
client_ip: peer
timezone: UTC

rules:
  - name: plan-rate
    match:
      path: /api/**
    # Callers without a valid token are counted by address, on the free plan.
    key: jwt.sub or ip
    limit: 10/minute
    overrides:
      - match:
          jwt.plan: pro
        limit: 100/minute
      - match:
          jwt.plan: enterprise
        # A contract's own rate, if the token carries one.
        limit: jwt.rate or 1000/minute

  - name: plan-quota
    match:
      path: /api/**
    key: jwt.sub or ip
    algorithm: calendar
    limit: 1000/month
    overrides:
      - match:
          jwt.plan: pro
        limit: 100000/month
      - match:
          jwt.plan: enterprise
        limit: unlimited
