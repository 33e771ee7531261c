rules:
  - <<: {[a]: b}
    name: a
    limit: 5/minute
