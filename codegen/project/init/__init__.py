"""Sets up a new project."""
