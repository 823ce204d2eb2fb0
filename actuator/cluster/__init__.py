"""Talks to Kubernetes. Importing its modules loads the client library, so offline commands do not."""
