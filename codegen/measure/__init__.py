"""Converts a model to int8 and runs it in LiteRT Micro, for its exact sizes."""
