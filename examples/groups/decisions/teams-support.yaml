apiVersion: actuator.dev/v1alpha1
kind: Decision
metadata:
  name: teams-support
spec:
  policy: {kind: SchedulePolicy, name: teams}
  group: support
  target: wlc-2
