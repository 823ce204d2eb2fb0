"""Plays seeds, and prints each violation with its trace: `python -m tests.simulation SEED...`."""

import argparse
import json

from tests.simulation.commits import COMMITS
from tests.simulation.driver_today import Driver
from tests.simulation.oracle import Violation
from tests.simulation.run import FAULTS, Run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("seeds", type=int, nargs="+")
parser.add_argument("--only", choices=(*COMMITS, *FAULTS), action="append", help="a kind of commit or fault to use")
parser.add_argument("--events", type=int, default=70, help="how many of the last events to show")
parser.add_argument("--json", action="store_true", help="print a line of JSON for each violation")
arguments = parser.parse_args()

broken = False
for seed in arguments.seeds:
    run = Run(seed, Driver, arguments.only)
    try:
        run.play()
    except Violation as violation:
        broken, trace = True, run.explain(violation, arguments.events)
        found = {"seed": seed, "promise": violation.promise, "facts": violation.facts, "trace": trace}
        print(json.dumps(found) if arguments.json else trace, flush=True)
raise SystemExit(broken)
