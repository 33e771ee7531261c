client_ip:
  trusted_hops: -1
  trusted_proxies: [10.0.0.0/8, proxy.internal]
timezone: Beijing
jwt:
  - audience: api
    jwks_url: auth.example.com/jwks.json
  - issuer: https://auth.example.com
shared: &shared
  limit: 5/minute
rules: []
