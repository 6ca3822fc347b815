"""Compares generated code with the model that its spec was imported from."""
