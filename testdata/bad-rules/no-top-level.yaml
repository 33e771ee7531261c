- name: a
  limit: 1/s
