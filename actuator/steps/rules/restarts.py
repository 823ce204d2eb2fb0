"""Restarts pods for new values only once those values are in the cluster."""

from actuator.model.objects import dig
from actuator.model.restarts import CHECKSUM, uses
from actuator.model.step import Blocker, Reason, Tie
from actuator.steps.rules.draft import Blocked, Draft


def after_new_values(draft: Draft) -> Blocked:
    """Change a workload's checksum only once the ConfigMaps and Secrets that it uses are applied.

    If a Secret cannot be decrypted, say, pods that restarted now would read the old value, and never restart again.
    """
    for step in draft.writes:
        checksum = dig(step.body, *CHECKSUM)
        if not (step.body and checksum) or checksum == dig(draft.inputs.live.objects.get(step.id), *CHECKSUM):
            continue
        if used := tuple(dict.fromkeys(use.id for use in uses(step.body, step.id))):
            why = "its pods are to start with new values, and"
            yield step, Blocker(Reason.ORDER, why, objects=used, tie=Tie.PREFERABLY_AFTER)
