"""Brings clusters to what a commit says."""
