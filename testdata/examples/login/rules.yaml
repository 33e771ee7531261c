# Five login attempts a minute from each address. The sixth starts a 15-minute ban.

# Clients connect straight to Envoy. Behind a load balancer, use trusted_hops or trusted_proxies.
client_ip: peer

rules:
  - name: login
    match:
      method: POST
      path: /login
    key: ip
    limit: 5/minute
    ban: 15m
