"""The long-running reconciler."""
