"""Asks git what a revision or the next commit holds, and what this checkout leaves out."""
