"""Renders specs in memory: from the cache where possible, else in parallel."""
