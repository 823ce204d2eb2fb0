# Prometheus alerting rules. docs/operating.md says what to do about each.
groups:
  - name: actuator
    rules:
      - alert: ActuatorInvalidCommit
        expr: actuator_commit_valid == 0
        for: 5m
        annotations:
          summary: "The last commit is invalid, so nothing new is applied."
      - alert: ActuatorTenantFrozen
        expr: actuator_tenant_valid == 0
        for: 5m
        annotations:
          summary: "The files of tenant {{ $labels.tenant }} have errors, so nothing of it is applied or pruned."
      - alert: ActuatorBranchUnreadable
        expr: time() - actuator_last_fetch_timestamp_seconds > 600
        for: 5m
        annotations:
          summary: "The decisions repo has not been read for ten minutes."
      - alert: ActuatorStatusRepoDown
        expr: actuator_status_repo_up == 0
        for: 15m
        annotations:
          summary: "The {{ $labels.part }} cannot be written to the status repo."
      - alert: ActuatorClusterDown
        expr: actuator_cluster_up == 0
        for: 15m
        annotations:
          summary: "{{ $labels.cluster }} cannot be synced."
      - alert: ActuatorAgentSilent
        expr: actuator_agent_up == 0
        for: 15m
        annotations:
          summary: "The agent of {{ $labels.cluster }} does not report."
      - alert: ActuatorObjectsRefused
        expr: actuator_objects{state="refused"} > 0
        for: 15m
        annotations:
          summary: "{{ $labels.cluster }} refuses some objects."
      - alert: ActuatorDeletionsHeld
        expr: actuator_objects{state="held"} > 0
        for: 1h
        annotations:
          summary: "Objects on {{ $labels.cluster }} wait for a person."
      - alert: ActuatorMoveStuck
        expr: actuator_objects{state="waiting"} > 0
        for: 30m
        annotations:
          summary: "A move away from {{ $labels.cluster }} does not finish."
      - alert: ActuatorWaveStuck
        expr: actuator_cluster_blocked == 1
        for: 30m
        annotations:
          summary: "The last commit cannot enter {{ $labels.cluster }}."
      - alert: ActuatorGroupsPending
        expr: actuator_pending_groups > 0
        for: 1h
        annotations:
          summary: "Some groups have no cluster."
  # These have a `namespace` label, so that Alertmanager can route them to the team that owns it.
  - name: actuator-namespaces
    rules:
      - alert: ActuatorNamespaceRejected
        expr: actuator_namespace_objects{state="rejected", namespace!=""} > 0
        for: 5m
        annotations:
          summary: "{{ $labels.cluster }} rejects objects in {{ $labels.namespace }}."
      - alert: ActuatorNamespaceUnhealthy
        expr: sum by (cluster, namespace) (actuator_namespace_objects{state=~"failed|progressing|unknown", namespace!=""}) > 0
        for: 15m
        annotations:
          summary: "Objects in {{ $labels.namespace }} on {{ $labels.cluster }} are not healthy."
      - alert: ActuatorNamespaceHeld
        expr: actuator_namespace_objects{state="held", namespace!=""} > 0
        for: 1h
        annotations:
          summary: "Objects in {{ $labels.namespace }} on {{ $labels.cluster }} wait for a person."
