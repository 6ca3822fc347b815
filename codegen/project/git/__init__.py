"""Asks git what the next commit holds, and what this checkout leaves out."""
