apiVersion: actuator.dev/v1alpha1
kind: Decision
metadata:
  name: forecast-bakery
spec:
  policy: {kind: SchedulePolicy, name: forecast}
  group: bakery
  target: wlc-2
  reason: the bakery is in the uptown store
