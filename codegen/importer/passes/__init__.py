"""Rewrites of the imported graph that keep its meaning."""
