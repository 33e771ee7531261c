client_ip: peer
rules:
  - name: a
    match:
      path: /users/{id}
    key:
      - headers.x-api-key
      - x-api-key
      - header
      - remote_addr
      - user
      - path.idd
      - path.tenant
      - lowercase(query.user)
      - digits(ip)
      - ip/64
      - ip, path
      - metadata.tenant
      - header.host
    limit: 5/minute
  - name: b
    key: route
    cost: path
    limit: 5/minute
