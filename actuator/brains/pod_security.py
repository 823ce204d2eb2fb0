"""The Pod Security Standards, at their latest version.

See https://kubernetes.io/docs/concepts/security/pod-security-standards/.
"""

from collections.abc import Iterator

from actuator.model.objects import Body, dig, dig_map, dig_maps
from actuator.model.pod_constraints import host_ports, strings

ENFORCE = "pod-security.kubernetes.io/enforce"
LEVELS = ("baseline", "restricted")

_CAPABILITIES = frozenset(
    [
        "AUDIT_WRITE",
        "CHOWN",
        "DAC_OVERRIDE",
        "FOWNER",
        "FSETID",
        "KILL",
        "MKNOD",
        "NET_BIND_SERVICE",
        "SETFCAP",
        "SETGID",
        "SETPCAP",
        "SETUID",
        "SYS_CHROOT",
    ]
)
_SELINUX_TYPES = (None, "", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_SYSCTLS = (
    "kernel.shm_rmid_forced",
    *(f"net.ipv4.ip_{name}" for name in ("local_port_range", "local_reserved_ports", "unprivileged_port_start")),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("time", "intvl", "probes")),
    *(f"net.ipv4.{name}" for name in ("ping_group_range", "tcp_syncookies", "tcp_fin_timeout", "tcp_rmem", "tcp_wmem")),
)
_VOLUME_FIELDS = frozenset(
    [
        "name",
        "configMap",
        "csi",
        "downwardAPI",
        "emptyDir",
        "ephemeral",
        "image",
        "persistentVolumeClaim",
        "projected",
        "secret",
    ]
)


def violation(pod: Body, level: str) -> str | None:
    """Return the first thing in a pod's spec that the level forbids, or None."""
    found = [*_against_baseline(pod), *(_against_restricted(pod) if level == "restricted" else ())]
    return found[0] if found else None


def _container_contexts(pod: Body) -> list[Body]:
    return [
        dig_map(item, "securityContext") for field in ("initContainers", "containers") for item in dig_maps(pod, field)
    ]


def _against_baseline(pod: Body) -> Iterator[str]:
    yield from (field for field in ("hostNetwork", "hostPID", "hostIPC") if pod.get(field))
    if host_ports(pod):
        yield "host ports"
    if any(volume.get("hostPath") for volume in dig_maps(pod, "volumes")):
        yield "hostPath volumes"
    if any(item.get("name") not in _SYSCTLS for item in dig_maps(pod, "securityContext", "sysctls")):
        yield "unsafe sysctls"
    for context in (dig_map(pod, "securityContext"), *_container_contexts(pod)):
        selinux = dig_map(context, "seLinuxOptions")
        if context.get("privileged") or dig(context, "windowsOptions", "hostProcess"):
            yield "privileged containers"
        if not _CAPABILITIES.issuperset(strings(dig(context, "capabilities", "add"))):
            yield "added capabilities"
        if context.get("procMount") == "Unmasked":
            yield "an unmasked /proc"
        if selinux.get("type") not in _SELINUX_TYPES or selinux.get("user") or selinux.get("role"):
            yield "custom SELinux options"
        if "Unconfined" in (dig(context, "seccompProfile", "type"), dig(context, "appArmorProfile", "type")):
            yield "unconfined profiles"


def _against_restricted(pod: Body) -> Iterator[str]:
    shared = dig_map(pod, "securityContext")
    if not all(_VOLUME_FIELDS.issuperset(volume) for volume in dig_maps(pod, "volumes")):
        yield "such volumes"
    for context in _container_contexts(pod):
        is_root = 0 in (shared.get("runAsUser"), context.get("runAsUser")) or shared.get("runAsNonRoot") is False
        if is_root or (shared | context).get("runAsNonRoot") is not True:
            yield "containers that may run as root"
        if dig(pod, "os", "name") == "windows":
            continue
        if context.get("allowPrivilegeEscalation") is not False:
            yield "privilege escalation"
        if not dig(shared | context, "seccompProfile", "type"):
            yield "containers without a seccomp profile"
        added, dropped = (strings(dig(context, "capabilities", field)) for field in ("add", "drop"))
        if "ALL" not in dropped or set(added) - {"NET_BIND_SERVICE"}:
            yield "containers that keep capabilities"
