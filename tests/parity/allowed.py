"""The differences from Helm that are allowed, each with its reason. Any other fails a trial."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tests.parity.compare import FIELD, KEPT, OBJECT, ORDER, Difference


@dataclass(frozen=True)
class Allowed:
    name: str
    reason: str
    aspect: str
    subject: str = ".*"  # these three are regular expressions
    path: str = ".*"
    stage: str = ".*"
    only_if: Callable[[Difference], bool] = lambda _: True

    def covers(self, found):
        patterns = ((self.subject, found.subject), (self.path, found.path), (self.stage, found.stage))
        return self.aspect == found.aspect and all(re.fullmatch(*pair) for pair in patterns) and self.only_if(found)


def _both_have_it(found):
    return None not in (found.helm, found.actuator)


def _hook_events(found):
    return found.helms_fields.get("metadata.annotations.helm.sh/hook", "")


def _is_inherited_label(found):
    inherits = "metadata.labels.controller-uid" in found.helms_fields
    return inherits and found.actuator is None and f"spec.template.{found.path}" in found.helms_fields


def _is_revision(found):
    """Tells whether the actuator has a long number where Helm has 2, the revision of a first upgrade."""
    pattern = r"(2|\d{4,})".join(map(re.escape, str(found.helm).split("2")))
    return _both_have_it(found) and re.fullmatch(pattern, str(found.actuator))


def _deletes_last(found):
    return sorted(found.helm, key=lambda event: event.endswith("is deleted")) == found.actuator


ALLOWED = (
    # Each tool's own marks.
    Allowed(
        "Helm's marks",
        "Helm finds its objects by these annotations.",
        FIELD,
        path=r"metadata\.annotations\.meta\.helm\.sh/release-name(space)?",
        only_if=lambda found: found.actuator is None,
    ),
    Allowed(
        "Helm's label",
        "Helm adds this label where the chart has none.",
        FIELD,
        path=r"metadata\.labels\.app\.kubernetes\.io/managed-by",
        only_if=lambda found: (found.helm, found.actuator) == ("Helm", None),
    ),
    Allowed(
        "Helm's label on a Namespace",
        "Helm repeats the name of a Namespace that it creates in a label.",
        FIELD,
        "Namespace/.*",
        r"metadata\.labels\.name",
    ),
    Allowed("Helm's record", "Git is the actuator's history.", OBJECT, r"Secret/sh\.helm\.release\.v1\..*"),
    Allowed(
        "the actuator's marks",
        "The actuator finds its objects, and the runs of its hooks, by these.",
        FIELD,
        path=r"metadata\.(labels|annotations)\.actuator\.dev/.*",
        only_if=lambda found: found.helm is None,
    ),
    Allowed(
        "the actuator's records",
        "They are its inventory, its Lease and the renders that it keeps.",
        OBJECT,
        r"\w+/actuator-system(/.*)?",
    ),
    # What the server fills in.
    Allowed(
        "the server's bookkeeping",
        "No tool writes it.",
        FIELD,
        path=r"status(\..*)?|metadata\.(uid|resourceVersion|generation|creationTimestamp|managedFields\..*)",
    ),
    Allowed(
        "allocated addresses",
        "Each server picks its own.",
        FIELD,
        "Service/.*",
        r"spec\.(clusterIP|clusterIPs\.\d|ports\.\d+\.nodePort|healthCheckNodePort)",
        only_if=lambda found: _both_have_it(found) and "None" not in (found.helm, found.actuator),
    ),
    Allowed(
        "a Job's identity",
        "The server labels a Job's pods with the Job's UID and name.",
        FIELD,
        "Job/.*",
        r".*[lL]abels\.(batch\.kubernetes\.io/)?(controller-uid|job-name)",
        only_if=_both_have_it,
    ),
    Allowed(
        "a claim's volume",
        "The provisioner names a volume after the claim's UID.",
        FIELD,
        "PersistentVolumeClaim/.*",
        r"spec\.volumeName",
    ),
    # Where the actuator behaves differently on purpose.
    Allowed(
        "an upgrade's revision",
        "Helm counts upgrades. A plan knows of no earlier run, so it makes the number from the release's inputs.",
        FIELD,
        path=r"(.*\.)?metadata\..*|.*\.env\..*",
        stage="upgrade|unrelated commit|repair",
        only_if=_is_revision,
    ),
    Allowed(
        "a random name",
        "A plan must know every name, so the random part is five characters made from the release's inputs.",
        FIELD,
        r".*-\*",
        r"metadata\.name",
        only_if=lambda found: re.fullmatch(r".*-[0-9a-f]{5}", found.actuator),
    ),
    Allowed(
        "claims and CRDs stay",
        "Deleting one would destroy data, so that needs the annotation actuator.dev/prune.",
        OBJECT,
        "(PersistentVolumeClaim|CustomResourceDefinition)/.*",
        stage="removal",
        only_if=lambda found: found.helm is None,
    ),
    Allowed(
        "a password stays with a claim",
        "The data in a claim that stays opens only with the password that was generated for it.",
        OBJECT,
        "Secret/.*",
        stage="removal",
        only_if=lambda found: found.has_kept_claim and found.helm is None,
    ),
    Allowed(
        "a reinstall finds that password",
        "The chart's lookup finds the Secret that stayed, and so goes on with the old data.",
        KEPT,
        stage="reinstall",
        only_if=lambda found: found.has_kept_claim and found.actuator,
    ),
    Allowed(
        "what an upgrade drops goes last",
        "Helm deletes it before the post-upgrade hooks. The actuator deletes nothing until its replacement has passed.",
        ORDER,
        stage="upgrade",
        only_if=_deletes_last,
    ),
    Allowed(
        "a Job without labels",
        "The server gives such a Job the labels of its pods. The actuator's Job always has a label, its owner.",
        FIELD,
        "Job/.*",
        r"metadata\.labels\..*",
        only_if=_is_inherited_label,
    ),
    Allowed(
        "hooks go with their release",
        "Helm leaves behind for ever the hooks that have no delete policy.",
        OBJECT,
        stage="removal|reinstall",
        only_if=lambda found: (
            _hook_events(found) and (found.stage == "removal" or "install" not in _hook_events(found))
        ),
    ),
    Allowed(
        "delete hooks go once they have run",
        "They too leave with their release.",
        FIELD,
        path="deleted",
        stage="removal",
        only_if=lambda found: found.actuator is True,
    ),
    Allowed(
        "a hook's time to live",
        "An expired Job would take its outcome along, so the actuator itself deletes the hook once it has succeeded.",
        FIELD,
        "Job/.*",
        r"spec\.ttlSecondsAfterFinished",
        only_if=lambda found: _hook_events(found) and found.actuator is None,
    ),
)


def allowance_for(difference):
    """Returns the row that allows a difference, or None."""
    return next((row for row in ALLOWED if row.covers(difference)), None)
