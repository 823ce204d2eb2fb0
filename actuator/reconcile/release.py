"""A release: the plan of one commit, ready to be synced."""

from dataclasses import dataclass
from functools import lru_cache

from actuator.model.errors import ActuatorError
from actuator.model.plan import Plan
from actuator.plan import make_plan
from actuator.source.checkout import Checkout


@dataclass(frozen=True)
class Release:
    commit: str
    plan: Plan
    owner: str


class Releases:
    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        self.at = lru_cache(maxsize=4)(self._at)

    def _at(self, commit: str) -> Release:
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
