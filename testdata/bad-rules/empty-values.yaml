rules:
  - name: a
    match:
    limit: 5/minute
  - name: b
    match: {}
    key: []
    limit: null
  - name: c
    match:
      header.x-plan: ""
      path:
    limit: 5/minute
  -
