global:
  tag: one
cache:
  port: 6380
