"""Imports a live model by running its Python code and recording what that does.

In order: `recorder` runs the model and gives a `trace`; `inlining` and `lowering` make its
frames ready; `loops`, `merging` and `labels` turn all calls of a class into one block;
`self_check` compares the generated code with the model. Start at `importer`.
"""
