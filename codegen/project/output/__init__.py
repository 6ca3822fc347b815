"""Finds the generated files in the output folder, and updates them."""
