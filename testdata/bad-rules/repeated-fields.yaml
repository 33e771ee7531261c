rules:
  - name: a
    match:
      header.X-Plan: free
      header.x-plan: trial
    limit: 5/minute
    Limit: 100/day
