"""The operators that the converter makes of each layer and function."""
