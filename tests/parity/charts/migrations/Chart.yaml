apiVersion: v2
name: migrations
version: 1.0.0
dependencies:
  - {name: cache, version: 1.0.0}
