"""The short way to make sure that a deletion does not rest on a stale cache.

The long way, which is always right, is to read this cluster and those that it waits for afresh. A move needs that,
since it rests on the health of whole groups. But when a commit merely removes a ConfigMap, the deletion rests only on
the objects in the reconcile's scope, their Namespaces and their pods. Asking for those by name is enough.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from actuator.cluster.reader import Reader
from actuator.model.objects import NAMESPACE, ObjectId
from actuator.model.step import Action, Step
from actuator.steps import Inputs, steps


async def cache_is_confirmed(
    reader: Reader, inputs: Inputs, decided: Sequence[Step], giving_up: Sequence[Step]
) -> bool:
    """Return whether the API server confirms all that these steps rest on. If not, read everything afresh."""
    if not all(_is_just_removed(step, inputs) for step in giving_up):
        return False
    if not await reader.confirms(inputs.live, _decided_from(decided, inputs)):
        return False
    # A deletion that is also decided with no report at all does not rest on the health of anything.
    without_reports = await asyncio.to_thread(steps, replace(inputs, reports={}))
    return {step.id for step in giving_up} <= {step.id for step in without_reports if step.action is Action.DELETE}


def _is_just_removed(step: Step, inputs: Inputs) -> bool:
    """Return whether a step deletes an object that the commit now entering has taken out of the plan altogether.

    The pods were then read in this reconcile, and no rollout that could still use the object has begun.
    """
    if step.action is not Action.DELETE or step.entry is None or inputs.plan.groups_of(step.entry.origin):
        return False
    return inputs.inventory.last_desired(step.entry) == inputs.inventory.commit != inputs.commit


def _decided_from(decided: Sequence[Step], inputs: Inputs) -> dict[ObjectId, str]:
    """Return the objects that these steps were decided from, with their API versions."""
    versions = {}
    for step in decided:
        if step.id.group_kind == NAMESPACE and step.is_settled:  # every scope has them all
            continue
        if entry := step.entry or inputs.inventory.entries.get(step.id):
            versions[step.id] = entry.api_version
        if namespace := step.id.effective_namespace:  # which may have been paused
            versions[ObjectId.of_namespace(namespace)] = "v1"
    return versions
