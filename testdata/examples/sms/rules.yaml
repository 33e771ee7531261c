# One SMS code a minute, and ten a day, for each phone number. Envoy must forward the body.
rules:
  - name: sms
    match:
      method: POST
      path: /sms/send
    # A JSON or form field. "+86 138-0000-0000" and "8613800000000" are one number.
    key: digits(body.phone)
    limit:
      - 1/minute
      - 10/day
    # Each message costs money, so send none while Redis is away.
    on_error: deny
    response:
      content_type: application/json; charset=utf-8
      body: '{"code": 429, "msg": "请 {{retry_after}} 秒后再试"}'
