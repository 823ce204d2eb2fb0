"""The text of Decision files."""

import re

from actuator.model import marks
from actuator.model.objects import digest
from actuator.model.plan import Group, GroupId
from actuator.source.dump import dump


def decision_name(group: GroupId, taken: set[str]) -> str:
    name = re.sub("[^a-z0-9]+", "-", str(group).lower())[:120].strip("-")
    return f"{name}-{digest(group)[:6]}" if name in taken else name


def decision_text(name: str, group: Group, cluster: str, extra: dict[str, str]) -> str:
    metadata = group.decision.metadata.model_dump(exclude_defaults=True) if group.decision else {"name": name}
    policy = {"kind": group.id.kind, "name": group.id.policy}
    spec = {"policy": policy, **({"group": group.id.name} if group.id.name else {}), "target": cluster, **extra}
    return dump({"apiVersion": marks.API_VERSION, "kind": "Decision", "metadata": metadata, "spec": spec})
