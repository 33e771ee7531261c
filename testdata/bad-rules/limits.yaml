rules:
  - name: a
    limit:
      - 100
      - 100/minuet
      - 0.5/second
      - -1/second
      - 10/0s
      - 10/2years
      - 10/60
      - 2000000000000/day
      - 10/second burst 50
      - 10/second, 100/hour
      - unlimited
      - jwt.rate
      - header.x-rate or 10/minute
      - requests: 10
  - name: b
    algorithm: calendar
    limit: [10/30d, 10/5m, 10/second]
  - name: c
    limit: unlimited
  - name: d
    limit: 5/minute
    cost: 1.5
    ban: 15
    max_delay: 1s
    shadow: maybe
