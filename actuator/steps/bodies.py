"""The body that is sent for a manifest: with our label, and without a count that would undo an autoscaler's."""

from datetime import datetime

from actuator.model import sops, well_known
from actuator.model.entry import Entry
from actuator.model.objects import SECRET, Body, Manifest, dig, dig_map, put, without, without_string_data
from actuator.model.step import Action, Reason, Step
from actuator.model.workloads import REPLICAS, Autoscaler, replicas_field
from actuator.steps.ignored import with_rules
from actuator.steps.inputs import Inputs
from actuator.steps.ownership import is_scaled_by_another

_RESTARTED_AT = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")


def apply_step(manifest: Manifest, entry: Entry, reason: Reason, inputs: Inputs, detail: str = "") -> Step:
    """Return the step that applies a manifest, with the body to send."""
    live = inputs.live.objects.get(manifest.id)
    body = leaving_replicas_to_autoscaler(body_to_apply(manifest, inputs.inventory.owner), manifest, live, inputs)
    body = with_rules(_keeping_later_restart(body, live), manifest.id, inputs.plan.repo.settings.ignore)
    entry = entry.with_applied(hash=manifest.hash, uid=live["metadata"]["uid"] if live else "")
    is_left_to_others = manifest.id in inputs.autoscaled or dig(manifest.body, *REPLICAS) is None
    live_count = dig(live, *REPLICAS) if is_left_to_others else None
    return Step(
        Action.APPLY, manifest.id, reason, entry, detail, body, has_secrets=manifest.has_secrets, live_count=live_count
    )


def body_to_apply(manifest: Manifest, owner: str) -> Body:
    """Return the body that creates the object. An encrypted Secret stays as it is, for the Writer to decrypt."""
    body: Body = put(manifest.body, ("metadata", "labels", well_known.OWNER), owner)
    if manifest.id.group_kind == SECRET:
        # In base64, ciphertext could be neither decrypted nor refused.
        return body if sops.is_encrypted(body) or sops.stray_ciphertext(body) else without_string_data(body)
    if manifest.id.kind == "ClusterRole" and "aggregationRule" in body:  # its controller writes the rules
        return without(body, "rules")
    return body


def body_to_compare(manifest: Manifest, owner: str) -> Body:
    """Return a body with the fields that applying the manifest sets, with no need to decrypt it. It is never sent."""
    body = body_to_apply(manifest, owner)
    if not sops.is_encrypted(body):
        return body
    keys = [key for field in sops.VALUE_FIELDS for key in dig_map(body, field)]
    return {**without(without(body, sops.BLOCK), "stringData"), "data": dict.fromkeys(keys, "")}


def _keeping_later_restart(body: Body, live: Body | None) -> Body:
    """Return the body with the live restartedAt, if that is later than git's.

    A saved manifest may record a restart. Sending that after a later one would restart the pods again.
    """
    in_git, in_cluster = dig(body, *_RESTARTED_AT), dig(live, *_RESTARTED_AT)
    try:
        is_later = datetime.fromisoformat(in_cluster) > datetime.fromisoformat(in_git)
    except (TypeError, ValueError):  # one of them is missing, or is no time
        return body
    kept: Body = put(body, _RESTARTED_AT, in_cluster) if is_later else body
    return kept


def has_other_replicas(manifest: Manifest, live: Body, inputs: Inputs) -> bool:
    """Return whether someone has scaled a workload whose count git decides."""
    desired = dig(manifest.body, *REPLICAS)
    if desired is None or manifest.id in inputs.autoscaled or replicas_field(manifest) != REPLICAS:
        return False
    return dig(live, *REPLICAS) not in (desired, None)


def is_idle(live: Body, autoscaler: Autoscaler | None) -> bool:
    """Return whether an autoscaler has scaled a workload to zero, and will wake it."""
    # Who did it cannot be told: the server records no manager for a scale to zero.
    return autoscaler is not None and autoscaler.scales_to_zero and dig(live, *REPLICAS) == 0


def leaving_replicas_to_autoscaler(body: Body, manifest: Manifest, live: Body | None, inputs: Inputs) -> Body:
    """Return the body without a count that would undo an autoscaler's."""
    autoscaler, has_count = inputs.autoscaled.get(manifest.id), dig(body, *REPLICAS) is not None
    if not live or replicas_field(manifest) != REPLICAS or (has_count and not autoscaler):
        return body
    count = dig(live, *REPLICAS)
    if not count and has_count and not is_idle(live, autoscaler):  # nothing else would wake it
        return body
    if is_scaled_by_another(live):
        return without(body, "spec", "replicas")
    kept: Body = put(body, REPLICAS, count)  # dropping a field that only we own would reset it to one
    return kept
