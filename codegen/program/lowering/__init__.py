"""From a loaded spec to a program; start at `model`."""
