"""Chooses the parameter values at which a model is verified."""
