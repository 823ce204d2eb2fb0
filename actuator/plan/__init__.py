"""Computes the plan: a pure function of one commit."""

from actuator.plan.build import make_plan

__all__ = ["make_plan"]
