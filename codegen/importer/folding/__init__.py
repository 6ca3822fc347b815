"""Folds the repeated parts of a graph into blocks and loops."""
