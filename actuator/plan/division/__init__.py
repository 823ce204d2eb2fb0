"""Divides a workload's replicas: among clusters in `spread.py`, and then between node pools in `pools.py`.

`sizes.py` reads and sets the numbers that are divided, and `counts.py` warns of those that are copied whole. The
arithmetic is in `model/shares.py`, which brains use too.
"""
