"""Writes a graph as the sections of a spec."""
