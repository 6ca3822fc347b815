"""Tools for building, tidying and formatting Python code."""
