rules:
  - name: a
    match:
      header.a: &loop
        not: *loop
    limit: 5/minute
