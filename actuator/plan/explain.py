"""Says why the planner placed a group where it did.

Each kind of placement explains its own matching, beside the code that matches. This puts their answers in order.
"""

from collections.abc import Iterator, Sequence

from actuator.model import well_known
from actuator.model.errors import FieldPath
from actuator.model.helm import release_app
from actuator.model.kinds import EdgePlacement, SchedulePolicy
from actuator.model.objects import Manifest
from actuator.model.plan import Cause, Cluster, Group, Plan
from actuator.plan import annotated, edge, schedule
from actuator.plan.decisions import explain_decision
from actuator.plan.order import explain_order
from actuator.plan.selection import ObjectIndex

NOT_SELECTED = "no annotation, SchedulePolicy or EdgePlacement selects it"


class Causes:
    """Finds the causes of one plan's placements. Planning does not record them, since few are ever asked for."""

    def __init__(self, plan: Plan) -> None:
        self._objects, self._order = ObjectIndex(plan.repo), plan.order
        self._clauses: dict[str, list[tuple[FieldPath, set[Manifest]]]] = {}  # by EdgePlacement

    def of(self, group: Group, members: Sequence[Manifest], clusters: Sequence[Cluster]) -> list[Cause]:
        """Return why these members of a group are, or are not, on these clusters, in the order of planning."""
        releases = _releases_of(group, members)
        causes = [Cause(f"{release.id} renders it, and is what is placed", release.where) for release in releases]
        causes += self._object_causes(group, [*members, *releases])
        for cluster in clusters:
            causes += _cluster_causes(group, cluster)
        causes += explain_decision(group)
        for cluster in clusters:
            causes += self.of_copies(group, members, cluster.name)
        return list(dict.fromkeys(causes))

    def of_copies(self, group: Group, members: Sequence[Manifest], cluster: str) -> Iterator[Cause]:
        """Yield how these members are rendered and ordered on a cluster, if the group is there."""
        if cluster not in group.clusters:
            return
        yield from _release_causes(group, members, cluster)
        yield from _render_causes(group, members, cluster)
        yield from explain_order(members, self._order.get(cluster, {}), cluster)

    def _object_causes(self, group: Group, members: Sequence[Manifest]) -> Iterator[Cause]:
        if group.id.kind == annotated.KIND:
            yield annotated.explain_objects(group)
        for policy in group.policies:
            if isinstance(policy, EdgePlacement):
                if policy.name not in self._clauses:
                    self._clauses[policy.name] = edge.selected_by_clause(policy, self._objects)
                yield from edge.explain_objects(policy, self._clauses[policy.name], group, members)
            elif isinstance(policy, SchedulePolicy):
                yield from schedule.explain_objects(policy, group)


def _releases_of(group: Group, members: Sequence[Manifest]) -> list[Manifest]:
    apps = {member.app for member in members}
    return [release for release in group.releases if release_app(release.id) in apps]


def _cluster_causes(group: Group, cluster: Cluster) -> Iterator[Cause]:
    if cluster.draining:
        path = ("metadata", "annotations", well_known.DRAINING)
        yield Cause(f"{cluster.name} is draining", cluster.sync_target.where, path)
        return
    for policy in group.policies:
        if isinstance(policy, EdgePlacement):
            yield from edge.explain_cluster(policy, group, cluster)
        elif isinstance(policy, SchedulePolicy):
            yield from schedule.explain_cluster(policy, group, cluster)


def _release_causes(group: Group, members: Sequence[Manifest], cluster: str) -> Iterator[Cause]:
    for release in _releases_of(group, members):
        for cause in group.releases[release][cluster].causes:
            yield cause._replace(text=f"on {cluster}, {release.id}: {cause.text}")
    for member in members:
        if cluster not in group.clusters_of(member.id):
            yield Cause(f"on {cluster}, its chart leaves out {member.id}", member.where)


def _render_causes(group: Group, members: Sequence[Manifest], cluster: str) -> Iterator[Cause]:
    for member in members:
        for variant in group.render(member, cluster):
            for cause in variant.causes:
                yield cause._replace(text=f"on {cluster}, {variant.manifest.id}: {cause.text}")
