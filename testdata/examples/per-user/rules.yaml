# 100 requests a minute for each user.
#
# Something before extauthz must set x-user-id, or callers can pick their own.
# Requests without it share one counter.
rules:
  - name: per-user
    key: header.x-user-id
    limit: 100/minute
