"""Estimates a model's flash and RAM on LiteRT Micro, without Keras."""

TARGETS = ("litert-micro",)
