"""The output folder: which files are ours, and what must change in them."""
