client_ip: peer
rules:
  - name: a
    match:
      - method: GET, POST
      - method: PSOT
      - method: "*"
      - host: https://example.com
      - host: example.com:8443
      - ip: 10.0.0.0/33
      - ip:
          prefix: "10."
      - ip/24/48: 10.0.0.0/24
      - header.a:
          prefx: b
      - header.a:
          prefix: b
          suffix: c
      - header.a:
          regex: (?!b)
      - header.a:
          regex: a)|(b
      - header.a: “b”
      - digits(body.phone): none
      - jwt.plan: pro, enterprise
      - jwt.scope: read write
      - /login
    limit: 5/minute
