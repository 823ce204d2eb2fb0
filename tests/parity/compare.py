"""Finds every difference between what Helm and the actuator have done. `allowed.py` says which are in order."""

import base64
import re
from dataclasses import dataclass
from itertools import groupby, permutations

OBJECT, FIELD, ORDER, EQUAL, KEPT = "object", "field", "order", "equal", "kept"


@dataclass(frozen=True)
class Difference:
    stage: str
    aspect: str
    subject: str  # Kind/name
    path: str
    helm: object  # None for what is absent
    actuator: object
    helms_fields: dict  # all the fields of Helm's copy of the subject
    has_kept_claim: bool  # the actuator has kept a claim that Helm deleted, in this stage or an earlier one

    def __str__(self):
        shown = [_brief(value) for value in (self.helm, self.actuator)]
        return f"{self.stage}: {self.aspect}: {self.subject} {self.path}: helm {shown[0]}, actuator {shown[1]}"


def _brief(value):
    return "has it" if isinstance(value, dict) and value else repr(value[:200] if isinstance(value, str) else value)


def fields_of(body):
    """Returns an object's values by path, such as spec.ports.0.name. What is stored in base64 is decoded."""
    found = {}
    for path, value in _leaves(body):
        is_secret = body["kind"] == "Secret"
        if isinstance(value, str) and (path[-1] == "caBundle" or (is_secret and path[0] == "data")):
            value = base64.b64decode(value).decode("latin-1")
        if is_secret and path[0] == "stringData":
            path = ("data", *path[1:])
        found[".".join(map(str, path))] = value
    return found


def _leaves(value, path=()):
    if value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, key))
    else:
        yield path, value


def _pairing(one, other):
    """Returns a function that gives `Job/migrate-x7k2p` on one side and `Job/migrate-q9d4e` on the other one key.

    Their names are then compared like any other field.
    """

    def stem(key):
        return re.sub(r"(-\d+)+$|-[^-]+$", "-*", key)

    unmatched = [[key for key in mine if key not in theirs] for mine, theirs in ((one, other), (other, one))]
    stems = [[stem(key) for key in keys] for keys in unmatched]
    paired = {key for keys in unmatched for key in keys if all(side.count(stem(key)) == 1 for side in stems)}
    return lambda key: stem(key) if key in paired else key


def _paired_fields(one, other):
    key_for = _pairing(one, other)
    return [{key_for(key): fields_of(body) for key, body in side.items()} for side in (one, other)]


def _order(events, key_for):
    """Returns the events in order. Between two hooks, workloads may change in any order."""
    lines = []
    for of_hooks, run in groupby(events, lambda event: event[1] in ("starts", "succeeds")):
        described = [f"{key_for(key)} {event}" for key, event in run]
        lines += described if of_hooks else sorted(described)
    return lines


class Comparison:
    """Compares the two clusters, stage after stage.

    Helm alone decides which values are generated: those on which two of its own renders disagree. Such a value cannot
    be the same on both clusters. It must be as long, be equal to the same other values, and be kept or replaced alike.
    """

    def __init__(self):
        self.generated = set()  # (Kind/name, path)
        self._generated_values = set()  # `lookup` may copy one into a new field, on which two renders then agree
        self._has_kept_claim = False
        self._last = ({}, {})  # each generated field's last value, on Helm's cluster and on the actuator's

    def learn(self, applied, rehearsed):
        """Takes two renders by Helm of the same release, each as objects by Kind/name."""
        ours, again = _paired_fields(applied, rehearsed)
        for key in ours.keys() & again.keys():
            for path, value in ours[key].items():
                if again[key].get(path, value) != value:
                    self.generated.add((key, path))
                    self._generated_values.add(str(value))

    def differences(self, stage, by_helm, by_actuator):
        """Returns all in which two Scenes differ."""
        helm, ours = _paired_fields(by_helm.objects, by_actuator.objects)
        found = [(OBJECT, key, "", helm.get(key), ours.get(key)) for key in sorted(helm.keys() ^ ours.keys())]
        values = {}
        for key in sorted(helm.keys() & ours.keys()):
            for path in sorted(helm[key].keys() | ours[key].keys()):
                pair = helm[key].get(path), ours[key].get(path)
                if None not in pair and self._is_generated((key, path), pair[0]) and _look_alike(*pair):
                    values[key, path] = tuple(map(str, pair))
                elif pair[0] != pair[1]:
                    found.append((FIELD, key, path, *pair))
        found += [*self._equalities(values), *self._keeping(values)]
        key_for = _pairing(*({key for key, _ in scene.events} for scene in (by_helm, by_actuator)))
        orders = [_order(scene.events, key_for) for scene in (by_helm, by_actuator)]
        if orders[0] != orders[1]:
            found.append((ORDER, "", "", *orders))
        self._has_kept_claim |= any(key.startswith("PersistentVolumeClaim/") for key in ours.keys() - helm.keys())
        return [
            Difference(stage, aspect, key, *rest, helm.get(key, {}), self._has_kept_claim)
            for aspect, key, *rest in found
        ]

    def _is_generated(self, field, value):
        if isinstance(value, str) and any(len(known) >= 8 and known in value for known in self._generated_values):
            self.generated.add(field)
        return field in self.generated

    def _equalities(self, values):
        """A value counts as equal to one that holds it, as a URL holds a password."""
        for one, other in permutations(values, 2):
            holds = [values[one][side] in values[other][side] for side in (0, 1)]
            if holds[0] != holds[1]:
                yield EQUAL, one[0], f"{one[1]} is in {' '.join(other)}", *holds

    def _keeping(self, values):
        for field, pair in values.items():
            kept = [last.get(field) == value for last, value in zip(self._last, pair, strict=True)]
            if kept[0] != kept[1]:
                yield KEPT, *field, *kept
            for last, value in zip(self._last, pair, strict=True):
                last[field] = value


def _look_alike(one, other):
    """Two keys or certificates may differ in length by a few bytes."""
    return abs(len(str(one)) - len(str(other))) <= len(str(one)) // 20
