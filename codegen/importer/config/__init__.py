"""Turns a config of any Keras version into a graph of Keras 3 layers."""
