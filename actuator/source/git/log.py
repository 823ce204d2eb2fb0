"""The main line of a branch, and what git records about each merge."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from actuator.model.commit import ABSENT, Commit, Edits
from actuator.source.git.command import run
from actuator.source.git.repository import BOT_EMAIL, Git, parse_edits

_FIELDS = "%H%x00%P%x00%ct%x00%an%x00%ae%x00%cn%x00%ce%x00%B"
_FIELD_COUNT = 8
_PULL_REQUEST = re.compile(
    r"\AMerge pull request #(\d{1,18}) "  # GitHub
    r"|\AMerge pull request '.*' \(#(\d{1,18})\) from "  # Gitea
    r"|\A.* \(#(\d{1,18})\)$"  # a squash on either
    r"|^See merge request \S*!(\d{1,18})$",  # GitLab
    re.MULTILINE,
)
_LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())
_NO_PERSON = ("noreply@", BOT_EMAIL)  # GitHub and GitLab commit under their own names


def main_line(git: Git, tip: str, most: int = -1) -> list[Commit]:
    """Return the commits reached through first parents, oldest first. `most` limits them to the latest."""
    options = ("--first-parent", "--reverse", "--raw", "-z", "--no-renames", "--no-show-signature", "--no-relative")
    diffs = ("--diff-merges=first-parent", "--no-abbrev")
    text = run(git.folder, "log", *options, *diffs, f"--max-count={most}", f"--format={_FIELDS}", tip, "--")
    return list(_commits(text.split("\0")))


def _commits(tokens: list[str]) -> Iterator[Commit]:
    """Parse git's log: the fields of a commit, then a summary and a path for each file that it changed."""
    position = 0
    while position + _FIELD_COUNT <= len(tokens):
        fields = tokens[position : position + _FIELD_COUNT]
        position = start = position + _FIELD_COUNT
        while position < len(tokens) and tokens[position].lstrip("\n").startswith(":"):
            position += 2
        edits = parse_edits(tokens[start:position])
        yield _commit(fields, None if edits and any(ABSENT in edit for edit in edits.values()) else edits)


def _commit(fields: list[str], edited: Edits | None) -> Commit:
    sha, parent_list, seconds, author, author_email, committer, committer_email, message = fields
    parents = tuple(parent_list.split())
    is_merge = len(parents) > 1
    match = _PULL_REQUEST.search(message)
    pull_request = int(next(filter(None, match.groups()))) if match else None
    merged_by = None
    if committer_email.startswith(_NO_PERSON):
        if is_merge:  # forges name the merger as a merge commit's author
            merged_by = author
    elif is_merge or pull_request or committer_email != author_email:
        merged_by = committer
    # Git accepts any date, and prints none for one that it cannot read.
    time = datetime.fromtimestamp(min(int(seconds), _LAST_SECOND) if seconds.isdigit() else 0, UTC)
    subject = message.partition("\n")[0]
    return Commit(sha.strip(), parents, time, author, subject, merged_by, pull_request, edited)


def last_written(git: Git, tip: str, folder: str) -> tuple[str, list[str]] | None:
    """Return the last commit of a main line that added or edited files in a folder, with their paths."""
    options = ("-1", "--first-parent", "--diff-merges=first-parent", "--diff-filter=AM", "--no-show-signature")
    text = run(git.folder, "log", *options, "--name-only", "-z", "--format=%H", tip, "--", f":(top){folder}")
    if not text:
        return None
    commit, *paths = text.rstrip("\0").split("\0")
    return commit, [path.removeprefix("\n") for path in paths]


def authors(git: Git, commit: Commit) -> str:
    """Return who wrote a commit. For a merge commit, these are the authors of what it brought in."""
    if len(commit.parents) < 2:
        return commit.author
    names = run(
        git.folder, "log", "--reverse", "--no-merges", "--format=%an", f"{commit.parents[0]}..{commit.sha}", "--"
    )
    return ", ".join(dict.fromkeys(names.splitlines())) or commit.author
