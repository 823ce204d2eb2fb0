"""Today's planner and steps keep their promises under random commits and faults. See docs/testing.md."""

from collections import Counter

import pytest

from tests.conftest import REAL_ENVIRONMENT
from tests.simulation.commits import COMMITS
from tests.simulation.desired import KINDS
from tests.simulation.driver_today import Driver
from tests.simulation.oracle import Violation
from tests.simulation.run import FAULTS, STEPS, Run

TOTAL_STEPS = int(REAL_ENVIRONMENT.get("ACTUATOR_SIMULATION_STEPS", "4000"))
FIRST_SEED = int(REAL_ENVIRONMENT.get("ACTUATOR_SIMULATION_SEED", "1"))

EXERCISED = {
    *COMMITS,
    *(fault for fault in FAULTS if fault != "crash"),
    *(f"crash before {write}" for write in ("apply", "delete", "inventory")),
    *(f"deletion of {identity}" for identity in KINDS),
    *(f"deletion of a {kind}" for kind in ("ConfigMap", "ServiceAccount")),
    "deletion that needs a finalizer",
    *("approved deletion", "autoscaling", "image in a later wave", "lower count"),
}


def play(seed, only=()):
    run = Run(seed, Driver, only)
    try:
        run.play()
    except Violation as violation:
        pytest.fail(run.explain(violation), pytrace=False)
    return run.counts


def test_every_promise_holds_under_random_commits_and_faults():
    counts = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + TOTAL_STEPS // STEPS):
        counts += play(seed)

    print("".join(f"\n{count:>8,} {name}" for name, count in sorted(counts.items())))
    assert EXERCISED - counts.keys() == set()


@pytest.mark.parametrize("others", [("shares", "decide", "dead cluster"), ("drain", "revert", "scale", "little room")])
def test_every_promise_holds_while_decisions_divide_and_copy(others):
    seeds = range(FIRST_SEED, FIRST_SEED + TOTAL_STEPS // STEPS // 8)
    counts = sum((play(seed, ("targets", *others)) for seed in seeds), Counter())
    assert counts["targets"]
    assert counts["lower count"]
