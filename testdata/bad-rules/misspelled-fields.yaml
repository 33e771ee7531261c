timezon: UTC
rules:
  - name: login
    mach:
      path: /login
    limits: 5/minute
    algorithm: slidding
    on_error: open
    burst: 10
    colour: red
