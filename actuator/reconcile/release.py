"""A release: the plan of one commit, ready to be synced."""

import threading
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from actuator.model.errors import ActuatorError
from actuator.model.kinds import Approval
from actuator.model.objects import digest
from actuator.model.plan import Group, Plan
from actuator.plan import make_plan
from actuator.source.checkout import Checkout


@dataclass(frozen=True, eq=False)
class Release:
    commit: str
    plan: Plan
    owner: str
    _signatures: dict[str | Group, str] = field(default_factory=dict)

    def signature(self, name: str) -> str:
        """The same in two releases only if a sync of the second has nothing new to do on the cluster."""
        if name not in self._signatures:
            cluster = self.plan.clusters[name]
            groups = [self._of_group(group, name) for group in self.plan.groups_on[name]]
            self._signatures[name] = digest([self._common, cluster.contexts, cluster.paused, cluster.draining, groups])
        return self._signatures[name]

    @cached_property
    def _common(self) -> str:
        repo = self.plan.repo
        pending = [[member.hash for member in group.members] for group in self.plan.pending]
        return digest(
            [self.owner, repo.settings.deletion_budget.dump(), [a.dump() for a in repo.all(Approval)], pending]
        )

    def _of_group(self, group: Group, name: str) -> object:
        # With the group's other clusters, since a move elsewhere waits for this cluster's word too.
        if group not in self._signatures:
            shared = [member.hash for member in (*group.members, *group.namespaces) if member not in group.variants]
            self._signatures[group] = digest([group.key, group.clusters, shared, list(group.shares.values())])
        return self._signatures[group], [
            v.manifest.hash for member in group.variants for v in group.render(member, name)
        ]


class Releases:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.at = lru_cache(maxsize=8)(self._at)
        self._loading = threading.Lock()

    def _at(self, commit: str) -> Release:
        with self._loading:
            plan = make_plan(self.checkout.load(commit))
        return Release(commit, plan, self.checkout.owner(plan.repo.settings, commit))

    def head(self) -> Release:
        return self.at(self.checkout.head())

    def earlier(self, commit: str) -> Release | None:
        """The release that a cluster recorded, unless history has been rewritten since."""
        try:
            return self.at(commit) if commit and self.checkout.git.find_commit(commit) else None
        except ActuatorError:
            return None
