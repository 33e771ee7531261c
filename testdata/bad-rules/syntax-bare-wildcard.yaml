rules:
  - name: a
    match:
      host: *.example.com
    limit: 5/minute
