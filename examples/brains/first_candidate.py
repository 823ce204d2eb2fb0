"""A brain as a program, in any language: a problem on stdin, a proposal on stdout.

actuator decide --brain 'exec:python examples/brains/first_candidate.py'
"""

import json
import sys

problem = json.load(sys.stdin)
open_clusters = {cluster["name"] for cluster in problem["clusters"] if cluster["state"] == "open"}
assignments = []
for group in problem["groups"]:
    candidates = [name for tier in group["candidates"] for name in tier if name in open_clusters]
    if group["current"] is None and not group["locked"] and candidates:
        # It does not look at capacity. If a group does not fit, the checker refuses the whole proposal.
        assignments.append({"group": group["name"], "cluster": candidates[0], "reason": "it is the first candidate"})
json.dump({"version": 1, "assignments": assignments}, sys.stdout)
