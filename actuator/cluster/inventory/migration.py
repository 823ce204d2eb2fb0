"""Reads inventories of versions 1 and 2, which actuator 0.1 and 0.2 stored. Version 2 is changes since a base.

Their entries are flat. Some of an entry's fields stand apart from it, in "additions", under the entry's position.
They have no app records. `steps/apps.py` makes those from the entries, as it does after a crash.
"""

from actuator.model.inventory import UNKNOWN_COMMIT
from actuator.model.objects import Body

_POOL_PREFIX = "/"  # node pools were stored among the shares
_PLACES = {
    **{name: ("planned", name) for name in ("copies", "workload", "stateful", "prune", "expires", "tenant")},
    **{name: ("membership", name) for name in ("app", "depends_on", "sync_wave")},
    "replicas": ("replicas", "applied"),
    "desired_replicas": ("replicas", "desired"),
    "arriving_from": ("replicas", "arriving_from"),
    "uid": ("applied", "uid"),
    "applied": ("applied", "hash"),
    "fields": ("applied", "managed_fields_hash"),
    "created_at_commit": ("applied", "created_at_commit"),
    "since": ("applied", "changed_at_commit"),
    "repairs": ("applied", "repairs"),
    "leftover": ("removal", "obsolete"),
    "desired_at_commit": ("removal", "desired_at_commit"),
    "held": ("removal", "held_at_commit"),
    "absent_since": ("removal", "absent_since"),
    "hook_revision": ("hook", "revision"),
    "hook_phases": ("hook", "phases"),
    "hook_failure": ("hook", "failure"),
    "delete_phases": ("hook", "delete_phases"),
    "error": ("rejection", "error"),
    "rejected_hash": ("rejection", "hash"),
    "rejected_at": ("rejection", "since"),
    "rejected_at_commit": ("rejection", "commit"),
}


def migrated(stored: Body) -> Body:
    """Return a stored inventory in the shape of the present version."""
    additions = stored.get("additions", {})
    entries = [{**entry, **additions.get(str(position), {})} for position, entry in enumerate(stored["entries"])]
    return {**stored, "entries": list(map(_migrated_entry, entries)), "apps": {}}


def _migrated_entry(flat: Body) -> Body:
    flat.setdefault("created_at_commit", flat.get("since", ""))
    if flat.get("leftover"):  # 0.1 did not record this commit, but the object was desired when it last changed
        flat.setdefault("desired_at_commit", flat.get("since") or UNKNOWN_COMMIT)
    entry: Body = {key: flat[key] for key in ("id", "api_version", "origin", "groups") if key in flat}
    for key in flat.keys() & _PLACES.keys():
        record, name = _PLACES[key]
        entry.setdefault(record, {})[name] = flat[key]
    if shares := flat.get("shares"):
        entry.setdefault("replicas", {}).update(
            shares=[[name, share] for name, share in shares if not name.startswith(_POOL_PREFIX)],
            pool_shares=[[name[1:], share] for name, share in shares if name.startswith(_POOL_PREFIX)],
        )
    if not flat.get("error"):  # the time of a rejection could outlast it
        entry.pop("rejection", None)
    return entry
