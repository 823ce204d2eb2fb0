---
apiVersion: actuator.dev/v1alpha1
kind: Decision
metadata:
  name: models-green
spec:
  policy:
    kind: SchedulePolicy
    name: models
  target: wlc-3
  pinned: true
  brain: resource-fit
  reason: needs 2000m cpu
  decidedAt: '2026-01-01T00:00:00Z'
  group: green
