"""Shape and cost rules for layers, one file per family."""
