"""The processes that run Keras."""
