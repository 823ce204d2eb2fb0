"""Judges an object by a user's rule, with the meaning of Flux's healthCheckExprs."""

from actuator.health.status import HEALTHY, NOT_OBSERVED, NOT_REPORTED, failed, progressing, unknown
from actuator.model.cel import EvaluationError, compile_expression
from actuator.model.health import Health, HealthRule
from actuator.model.objects import SECRET, Body, dig
from actuator.model.words import one_line


def judge(rule: HealthRule, live: Body, expects_status: bool) -> Health:
    """Return the health that the first true expression gives, in the order inProgress, failed, current."""
    observed, generation = dig(live, "status", "observedGeneration"), dig(live, "metadata", "generation")
    if isinstance(observed, int) and isinstance(generation, int) and observed != generation:
        return NOT_OBSERVED
    body = {"apiVersion": rule.api_version, "kind": rule.kind, **live}  # the items of a list may lack both
    for field, source, outcome in (
        ("inProgress", rule.in_progress, progressing),
        ("failed", rule.failed, failed),
        ("current", rule.current, lambda _: HEALTHY),
    ):
        try:
            if source and compile_expression(source).holds_for(body):
                return outcome(f"`{field}` of its health rule is true: {one_line(source)}")
        except EvaluationError as error:
            if expects_status and not live.get("status"):
                return NOT_REPORTED
            cause = "" if rule.group_kind == SECRET else f": {one_line(str(error))}"  # it may quote a value
            return unknown(f"`{field}` of its health rule in actuator.yaml cannot be evaluated{cause}")
    return progressing(f"`current` of its health rule is false: {one_line(rule.current)}")
