"""Writes a diff as text, as Markdown and as JSON data."""
