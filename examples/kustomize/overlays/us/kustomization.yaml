resources: [../../base]
replicas:
  - {name: catalogue, count: 3}
