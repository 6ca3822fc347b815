"""Analyses and rewrites of a program's data flow."""
