"""GitLab, where a pull request is a merge request."""

from collections.abc import Iterator
from urllib.parse import quote

from actuator.forge.base import CommitStatus, Forge, Merge, Pull
from actuator.forge.http import ForgeFailure
from actuator.model.objects import Body, dig
from actuator.model.rollout import RolloutState

_STATES = {
    "pending": RolloutState.PENDING,
    "running": RolloutState.PENDING,
    "success": RolloutState.SUCCESS,
    "failed": RolloutState.FAILURE,
    "canceled": RolloutState.OVERTAKEN,
}
_WORDS = {state: word for word, state in _STATES.items()}  # the last word wins, so PENDING is sent as "running"


class GitLab(Forge):
    """A project on GitLab."""

    @staticmethod
    def _api(site: str, project: str) -> str:
        return f"{site}/api/v4/projects/{quote(project, safe='')}"

    def pulls(self, branch: str, base: str) -> list[Pull]:
        found = self._http.pages("/merge_requests", state="all", source_branch=branch, target_branch=base, per_page=100)
        # Old versions ignore the filter, and someone else's merge request must never be taken for ours.
        ours = (item for item in found if (item["source_branch"], item["target_branch"]) == (branch, base))
        return [_pull(item) for item in ours if item["source_project_id"] == item["target_project_id"]]

    def open(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"source_branch": branch, "target_branch": base, "title": title, "description": body}
        return _pull(self._http.send("POST", "/merge_requests", fields))

    def update(self, number: int, title: str, body: str, close: bool = False) -> None:
        fields = {"title": title, "description": body, **({"state_event": "close"} if close else {})}
        self._http.send("PUT", f"/merge_requests/{number}", fields)

    def merge_of(self, commit: str) -> Merge | None:
        try:
            found = list(self._http.pages(f"/repository/commits/{commit}/merge_requests"))
        except ForgeFailure as error:
            if error.status != 404:
                raise
            self._http.send("GET", "")  # a wrong address or token answers 404 too
            return None
        return next((Merge(m["iid"], dig(m, "merge_user", "username")) for m in found if m["state"] == "merged"), None)

    def approvers(self, number: int) -> list[str]:
        approvals = self._http.send("GET", f"/merge_requests/{number}/approvals")
        return sorted(item["user"]["username"] for item in approvals.get("approved_by") or ())

    def status(self, commit: str, name: str) -> CommitStatus | None:
        found = self._http.pages(f"/repository/commits/{commit}/statuses", name=name, per_page=100)
        if latest := max((item for item in found if item["name"] == name), key=lambda item: item["id"], default=None):
            return CommitStatus(_STATES.get(latest["status"], RolloutState.OVERTAKEN), latest["description"] or "")
        return None

    def set_status(self, commit: str, name: str, status: CommitStatus) -> None:
        path, fields = f"/statuses/{commit}", {"name": name, "description": status.description}
        try:
            self._http.send("POST", path, {**fields, "state": _WORDS[status.state]})
        except ForgeFailure as error:
            if error.status != 400 or status.state is not RolloutState.PENDING or "transition" not in str(error):
                raise
            # A status that is running cannot be reworded. Once it has ended, a new one takes its place.
            self._http.send("POST", path, {**fields, "state": "canceled"})
            self._http.send("POST", path, {**fields, "state": "running"})

    def _comments(self, number: int) -> Iterator[tuple[int, str]]:
        notes = self._http.pages(f"/merge_requests/{number}/notes", per_page=100)
        return ((item["id"], item["body"]) for item in notes)

    def _write_comment(self, number: int, comment: int | None, body: str) -> None:
        if comment:
            self._http.send("PUT", f"/merge_requests/{number}/notes/{comment}", {"body": body})
        else:
            self._http.send("POST", f"/merge_requests/{number}/notes", {"body": body})


def _pull(item: Body) -> Pull:
    is_open, merged = item["state"] in ("opened", "locked"), item["state"] == "merged"
    return Pull(item["iid"], item["web_url"], item.get("description") or "", item["sha"], is_open, merged)
