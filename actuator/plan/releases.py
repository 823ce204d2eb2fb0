"""Refuses rendered releases for what only the whole repo, or all their clusters together, can tell."""

from collections.abc import Iterable, Iterator, Set
from functools import cache

from actuator.model.errors import Diagnostic
from actuator.model.group import Group
from actuator.model.kinds import Settings
from actuator.model.kinds.own import SETTINGS_FILE
from actuator.model.objects import SECRET, Manifest, ObjectId, dig, dig_maps
from actuator.model.repo import Repo


def release_refusals(groups: Iterable[Group], repo: Repo) -> Iterator[Diagnostic]:
    """Yield a refusal for each release that renders nothing, or would not get the rights or values that it names."""
    secrets = cache(lambda: {manifest.id for manifest in repo.manifests if manifest.id.group_kind == SECRET})
    for group in groups:
        for release, by_cluster in group.releases.items():
            names = {str(dig(item.manifest.body, "spec", "serviceAccountName") or "") for item in by_cluster.values()}
            for name in names - {""}:
                yield from _service_account(release, f"{release.id.namespace}/{name}", repo.settings)
            for form in {item.manifest.hash: item.manifest for item in by_cluster.values()}.values():
                yield from _optional_secrets(form, secrets())
            if not group.objects_of(release):
                problem = f"{release.id} renders no object for any cluster"
                remedy = "check its chart and values, or remove the release to delete all that it has installed"
                yield release.where.refusal((), problem, remedy)


def _service_account(release: Manifest, account: str, settings: Settings) -> Iterator[Diagnostic]:
    if release.tenant and settings.tenants[release.tenant].service_account == account:
        return
    tenant = f"tenant {release.tenant}" if release.tenant else "its source a tenant with"
    problem = f"its objects would not be applied as {account}"
    remedy = f"give {tenant} serviceAccount: {account} in {SETTINGS_FILE}, or remove this to do without that limit"
    yield release.where.refusal(("spec", "serviceAccountName"), problem, remedy)


def _optional_secrets(release: Manifest, in_repo: Set[ObjectId]) -> Iterator[Diagnostic]:
    """Refuse values from a Secret that can only be in a cluster. The chart would fall back to its default password."""
    for number, item in enumerate(dig_maps(release.body, "spec", "valuesFrom")):
        key = ObjectId(*SECRET, release.id.namespace, str(item.get("name")))
        if item.get("kind") == "Secret" and item.get("optional") and key not in in_repo:
            problem = f"the repo has no {key}, and one in a cluster would not be read"
            remedy = "have the chart read it by its name, or set helm: send; remove this item only if no cluster has it"
            yield release.where.refusal(("spec", "valuesFrom", number), problem, remedy)
