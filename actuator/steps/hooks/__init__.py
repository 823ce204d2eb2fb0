"""Hooks: which runs are due (`due.py`), how one run goes (`runs.py`), and their order (`order.py`).

A hook runs once for each change of its app on a cluster. `model/hooks.py` reads the annotations.
"""
