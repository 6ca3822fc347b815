"""Runs a program on symbolic tensors, for shapes and costs. Start at `walk`."""
