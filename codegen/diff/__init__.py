"""Compares two versions of a model, from their specs alone."""
