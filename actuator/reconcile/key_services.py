"""Orders a round's writes so that a key service that is slow or silent delays only what may need its Secrets."""

from collections.abc import Collection

from actuator.model import catalog
from actuator.model.step import Action, Step
from actuator.source.builders.sops import asks_key_service


def around_key_services(steps: list[Step], services: Collection[str]) -> tuple[list[Step], list[Step]]:
    """Return the writes that need not wait for any key service, and then the others. Each list keeps its order.

    A Secret comes before the later stages of its own namespace, before those of no namespace, such as the webhook that
    such a workload serves, and before all deletions.
    """
    secrets = {step.id for step in steps if step.body and not step.tenant and asks_key_service(step.body, services)}
    if not secrets:
        return steps, []
    stage, namespaces = catalog.stage(min(secrets)), {"", *(key.namespace for key in secrets)}

    def waits(step: Step) -> bool:
        may_use_one = step.id.namespace in namespaces and catalog.stage(step.id) > stage
        return step.id in secrets or may_use_one or step.action is Action.DELETE

    return [step for step in steps if not waits(step)], [step for step in steps if waits(step)]
