rules:
  - name: a
    limit: 5/minute
---
rules:
  - name: b
    limit: 5/minute
