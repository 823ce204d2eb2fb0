apiVersion: actuator.dev/v1alpha1
kind: Decision
metadata:
  name: teams-billing
spec:
  policy: {kind: SchedulePolicy, name: teams}
  group: billing
  target: wlc-1
