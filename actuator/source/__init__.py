"""Reads repos: git, files, YAML and kustomize."""
