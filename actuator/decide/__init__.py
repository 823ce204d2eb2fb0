"""Observes clusters, asks a brain, and turns its proposal into a commit or a pull request."""
