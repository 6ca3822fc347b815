"""Keras' classes and functions, described without importing Keras."""
