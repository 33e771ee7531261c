rules:
  - name: a
    limit: 5/minute
    response:
      status: 42
      body: Wait {{retry}} seconds
      content_type: json
      headers:
        content-length: 5
        bad name: x
        x-wait: "{{retry_after}}"
  - name: b
    limit: 5/minute
    algorithm: leaky_bucket
    response:
      body: {"code": 429}
    after_response:
      count: [401, 6xx]
      cost: body.usage
