"""Divides a workload's replicas: among clusters in `spread.py`, and then between node pools in `pools.py`.

`sizes.py` reads and sets the replicas. `counts.py` then divides the counts that were written for all of them, and
`indivisible.py` refuses those that cannot be divided. The arithmetic is in `model/shares.py`, which brains use too.
"""
