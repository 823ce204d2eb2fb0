apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-2
  labels:
    site: uptown
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
