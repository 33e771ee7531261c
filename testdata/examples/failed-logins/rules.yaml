# Five failed logins in ten minutes from one address, then a ban. Logins that succeed are free.
# Envoy's gRPC access log must report to extauthz, as in envoy/envoy.yaml.
client_ip: peer

rules:
  - name: failed-logins
    match:
      method: POST
      path: /login
    key: ip
    limit: 5/10m
    ban: 15m
    # Every attempt is charged first, so parallel guesses cannot outrun the count.
    # Any status but these gives the charge back.
    after_response:
      count:
        - 401
        - 403
