rules:
  - name: a
    match:
      header.x-role: !admin
    limit: 5/minute
