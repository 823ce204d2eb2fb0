apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
spec:
  replicas: 2 # change the 2 in --shard with it
  serviceName: shards
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: actuator
          image: actuator
          args: [run, "--shard=$(SHARD)/2", --interval=30s]
          envFrom:
            - configMapRef: {name: actuator}
          env:
            - {name: XDG_CACHE_HOME, value: /tmp/cache}
            - {name: ACTUATOR_KUBECONFIG, value: /secrets/kubeconfig}
            - {name: ACTUATOR_TOKEN_FILE, value: /secrets/token}
            - {name: ACTUATOR_WEBHOOK_SECRET_FILE, value: /secrets/webhook-secret}
            - name: SHARD
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: ACTUATOR_LISTEN, value: "[$(POD_IP)]:8080,127.0.0.1:8080"} # the second is for kubectl port-forward
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: reconciler, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: shards
  labels: {app: shards}
spec:
  clusterIP: None
  selector: {app: shards}
  publishNotReadyAddresses: true # the page, the metrics and the webhook matter most while the branch cannot be read
  ports:
    - {name: http, port: 80, targetPort: http}
