---
apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-1
  labels:
    id: "1"
spec: {}
status:
  allocatable:
    cpu: "1"
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: Location
metadata:
  name: aisle-1
  labels:
    aisle: "1"
spec:
  instanceSelector:
    matchLabels:
      id: "1"
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-2
  labels:
    id: "2"
spec: {}
status:
  allocatable:
    cpu: "4"
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: Location
metadata:
  name: aisle-2
  labels:
    aisle: "2"
spec:
  instanceSelector:
    matchLabels:
      id: "2"
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-3
  labels:
    id: "3"
spec: {}
status:
  allocatable:
    cpu: "4"
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: Location
metadata:
  name: aisle-3
  labels:
    aisle: "3"
spec:
  instanceSelector:
    matchLabels:
      id: "3"
