rules: rules.yaml
tests:
  - name: one number is one caller, as JSON or as a form
    steps:
      - send:
          url: /sms/send
          body:
            phone: +86 138-0000-0000
        expect: allow
      - wait: 20s
      - send:
          url: /sms/send
          body: phone=8613800000000
        expect:
          status: 429
          headers:
            content-type: application/json; charset=utf-8
          body: '{"code": 429, "msg": "请 40 秒后再试"}'

  - name: the eleventh of the day waits for the first to be a day old
    steps:
      - &send
        send: &code
          url: /sms/send
          body: phone=8613800000000
        expect: allow
      - &minute
        wait: 1m
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - *send
      - *minute
      - send: *code
        expect:
          retry_after: 23h50m

  - name: a body that is not the JSON it claims to be is refused
    steps:
      - send:
          url: /sms/send
          headers:
            content-type: application/json
          body: '{"phone": '
        expect:
          status: 400
