"""The writers of the functional, subclass and Sequential styles."""
