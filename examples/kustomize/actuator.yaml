# The labels let the placements tell the two overlays apart.
sources:
  - fleet.yaml
  - placements.yaml
  - {path: overlays/eu, labels: {region: eu}}
  - {path: overlays/us, labels: {region: us}}
