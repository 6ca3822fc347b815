"""Reads a model file, or a live model, into a config."""
