# Trying a tighter limit beside the one in force.
rules:
  - name: search
    match:
      path: /search
    key: header.x-api-key
    limit: 10/minute

  # Counted and reported as if enforced, but it denies nobody.
  # Watch extauthz_decisions_total{rule="search-tighter",verdict="shadow_denied"}.
  - name: search-tighter
    match:
      path: /search
    key: header.x-api-key
    limit: 3/minute
    shadow: true
