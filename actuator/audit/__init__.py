"""Answers from git alone: what a merge would do, why something is where it is, and where it has been."""
