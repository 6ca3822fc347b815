"""The inputs and weights at which models are compared."""
