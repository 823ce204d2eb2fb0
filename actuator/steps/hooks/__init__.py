"""Hooks. Each runs once on a cluster for each change of what it guards, or when that leaves.

| module | says |
|---|---|
| `model/hooks.py`, `model/guarded.py` | when a hook runs by its annotations, and what it guards |
| `revisions.py` | what counts as a change |
| `due.py`, `leaving.py` | which runs are due: for a change, and for a deletion |
| `runs.py`, `order.py` | how one run goes, and its place among the others |
"""
