"""The expression language: parsed, checked and evaluated, but never run as Python."""
