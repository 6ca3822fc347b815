"""Shape and cost rules for the functions of `keras.ops` and `keras.random`."""
