"""Plumbing that knows nothing of maps."""
