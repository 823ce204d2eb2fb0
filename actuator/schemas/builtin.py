"""The schemas of one Kubernetes version, from its published OpenAPI definitions.

The definitions leave out enums and defaults, and call some fields required that the server does without. The tables
here put that right; tests/schemas/test_against_server.py holds them against a real server.
"""

from collections import defaultdict
from collections.abc import Mapping

from actuator.model.objects import Body, GroupKind
from actuator.schemas.schema import INT_OR_STRING, TYPES, Schema, list_keys

_PROTOCOLS = "TCP UDP SCTP"
_ACCESS_MODES = "ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod"
_PULL_POLICIES = "Always IfNotPresent Never"

# The values of any version, by type and field. For a list, they are those of its items.
ENUMS = {
    "Container.imagePullPolicy": _PULL_POLICIES,
    "Container.terminationMessagePolicy": "File FallbackToLogsOnError",
    "ContainerPort.protocol": _PROTOCOLS,
    "CronJobSpec.concurrencyPolicy": "Allow Forbid Replace",
    "CustomResourceDefinitionSpec.scope": "Namespaced Cluster",
    "DaemonSetUpdateStrategy.type": "RollingUpdate OnDelete",
    "DeploymentStrategy.type": "RollingUpdate Recreate",
    "HTTPGetAction.scheme": "HTTP HTTPS",
    "HTTPIngressPath.pathType": "Exact Prefix ImplementationSpecific",
    "HostPathVolumeSource.type": "Directory DirectoryOrCreate File FileOrCreate Socket CharDevice BlockDevice",
    "JobSpec.completionMode": "NonIndexed Indexed",
    "LabelSelectorRequirement.operator": "In NotIn Exists DoesNotExist",
    "MetricSpec.type": "Resource ContainerResource Pods Object External",
    "MetricTarget.type": "Utilization Value AverageValue",
    "MutatingWebhook.failurePolicy": "Fail Ignore",
    "NetworkPolicyPort.protocol": _PROTOCOLS,
    "NetworkPolicySpec.policyTypes": "Ingress Egress",
    "NodeSelectorRequirement.operator": "In NotIn Exists DoesNotExist Gt Lt",
    "PersistentVolumeClaimSpec.accessModes": _ACCESS_MODES,
    "PersistentVolumeClaimSpec.volumeMode": "Filesystem Block",
    "PersistentVolumeSpec.accessModes": _ACCESS_MODES,
    "PersistentVolumeSpec.persistentVolumeReclaimPolicy": "Retain Delete Recycle",
    "PodSecurityContext.fsGroupChangePolicy": "Always OnRootMismatch",
    "PodSpec.dnsPolicy": "ClusterFirst ClusterFirstWithHostNet Default None",
    "PodSpec.restartPolicy": "Always OnFailure Never",
    "RoleRef.kind": "Role ClusterRole",
    "SeccompProfile.type": "RuntimeDefault Localhost Unconfined",
    "ServicePort.protocol": _PROTOCOLS,
    "ServiceSpec.externalTrafficPolicy": "Cluster Local",
    "ServiceSpec.internalTrafficPolicy": "Cluster Local",
    "ServiceSpec.ipFamilyPolicy": "SingleStack PreferDualStack RequireDualStack",
    "ServiceSpec.sessionAffinity": "None ClientIP",
    "ServiceSpec.type": "ClusterIP NodePort LoadBalancer ExternalName",
    "StatefulSetSpec.podManagementPolicy": "OrderedReady Parallel",
    "StatefulSetUpdateStrategy.type": "RollingUpdate OnDelete Recreate",
    "StorageClass.reclaimPolicy": "Retain Delete Recycle",
    "StorageClass.volumeBindingMode": "Immediate WaitForFirstConsumer",
    "Subject.kind": "ServiceAccount User Group",
    "Toleration.effect": "NoSchedule PreferNoSchedule NoExecute",
    "Toleration.operator": "Equal Exists Gt Lt",
    "TopologySpreadConstraint.whenUnsatisfiable": "DoNotSchedule ScheduleAnyway",
    "ValidatingWebhook.failurePolicy": "Fail Ignore",
    "VolumeMount.mountPropagation": "None HostToContainer Bidirectional",
}

# Listed as required, but the server has a default, or takes Go's zero value.
_OPTIONAL = {
    "CSIDriver.spec",
    "CSINode.spec",
    "CSINodeSpec.drivers",
    "CustomResourceDefinitionVersion.served",
    "CustomResourceDefinitionVersion.storage",
    "EndpointSlice.endpoints",
    "HTTPHeader.value",
    "ISCSIPersistentVolumeSource.lun",
    "ISCSIVolumeSource.lun",
    "LimitRangeSpec.limits",
    "PodFailurePolicy.rules",
    "PodFailurePolicyOnPodConditionsPattern.status",
    "PodFailurePolicyRule.onPodConditions",
    "PreferredSchedulingTerm.preference",
    "PriorityClass.value",
    "ProjectedVolumeSource.sources",
    "RoleRef.apiGroup",
    "SleepAction.seconds",
    "StatefulSetSpec.serviceName",
    "Sysctl.value",
    "TokenRequest.audience",
}

# Only those of list keys matter: two ports clash even if just one spells out its protocol.
_DEFAULTS = {"ContainerPort.protocol": "TCP", "ServicePort.protocol": "TCP"}

_OBJECT_META = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"
_JSON_SCHEMA = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaProps"


class BuiltinSchemas:
    """The built-in kinds of one version. A schema is put together when it is first asked for."""

    def __init__(self, minor: int, definitions: Mapping[str, Body]) -> None:
        self.minor = minor
        self._definitions = definitions
        self._schemas: dict[tuple[str, bool], Schema] = {}
        self._names: dict[tuple[str, str], str] = {}
        self.api_versions: dict[GroupKind, list[str]] = defaultdict(list)
        for name, definition in definitions.items():
            if "metadata" not in definition.get("properties", ()):
                continue  # options and events, which every group lists
            for served in definition.get("x-kubernetes-group-version-kind", ()):
                api_version = f"{served['group']}/{served['version']}".lstrip("/")
                self._names[api_version, served["kind"]] = name
                self.api_versions[served["group"], served["kind"]].append(api_version)
        self.api_groups = {api_group for api_group, _ in self.api_versions}

    def find(self, api_version: str, kind: str) -> Schema | None:
        """Return the schema of a kind, or None if this version does not serve it so."""
        name = self._names.get((api_version, kind))
        return self._named(name) if name else None

    @property
    def object_meta(self) -> Schema:
        """Return the schema of every object's metadata."""
        return self._named(_OBJECT_META)

    def _named(self, name: str, is_opaque: bool = False) -> Schema:
        """Return a definition's schema. In an opaque part of an object, unknown fields and repeated items pass."""
        type_name = name.rpartition(".")[2]
        if type_name == "JSONSchemaPropsOrArray":
            # The `items` of a CRD's schema, which may not use the array. A server-side apply does not look inside.
            return self._named(_JSON_SCHEMA, is_opaque=True)
        if (name, is_opaque) not in self._schemas:
            definition = self._definitions[name]
            schema = self._schemas[name, is_opaque] = self._special(type_name) or self._convert(definition, is_opaque)
            # Only now, since a definition may refer to itself.
            for key, field in definition.get("properties", {}).items():
                schema.properties[key] = self._field(f"{type_name}.{key}", field, is_opaque)
            schema.closed = bool(schema.properties) and not is_opaque
            required = definition.get("required", ())
            schema.required = tuple(key for key in required if f"{type_name}.{key}" not in _OPTIONAL)
        return self._schemas[name, is_opaque]

    @staticmethod
    def _special(type_name: str) -> Schema | None:
        if type_name == "Quantity":
            return Schema((str, int, float), format="quantity", has_limits=True)
        if type_name == "IntOrString":
            return Schema(INT_OR_STRING)
        return Schema() if type_name == "RawExtension" else None

    def _field(self, name: str, openapi: Body, is_opaque: bool) -> Schema:
        schema = self._convert(openapi, is_opaque)
        if name in ENUMS and "$ref" not in openapi:
            text = schema.items or schema
            text.enum = {value: value for value in ("", *ENUMS[name].split())}  # Go reads "" as not set
            text.has_limits = True
        if name in _DEFAULTS:
            schema.default = _DEFAULTS[name]
        return schema

    def _convert(self, openapi: Body, is_opaque: bool) -> Schema:
        if "$ref" in openapi:
            return self._named(openapi["$ref"].rpartition("/")[2], is_opaque)
        declared = openapi.get("type", [])
        type_name = declared if isinstance(declared, str) else next(iter(declared), "")  # the second is "null"
        schema = Schema(TYPES.get(type_name, ()), format=openapi.get("format", ""))
        schema.list_keys = None if is_opaque else list_keys(openapi)
        schema.has_limits = bool(schema.format)
        if "items" in openapi:
            schema.items = self._convert(openapi["items"], is_opaque)
        if "additionalProperties" in openapi:
            schema.values = self._convert(openapi["additionalProperties"], is_opaque)
        return schema
