# 40,000 LLM tokens a minute for each API key.
# Envoy must forward the body, and its gRPC access log must report x-tokens-used to extauthz.
rules:
  - name: llm-tokens
    match:
      method: POST
      path: /v1/**
    key: header.authorization
    limit: 40000/minute
    # The estimate, charged before the request goes on.
    cost: body.max_tokens or 1000
    after_response:
      # What the application says it used replaces the estimate.
      cost: header.x-tokens-used
