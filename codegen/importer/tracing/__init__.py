"""Imports a live model by running its Python code and recording what that does.

In order: `runs` has `recorder` run the model, which gives a `trace`; `inlining` and
`lowering` make its frames ready; `loops`, `merging` and `labels` turn all calls of a class
into one block; `spec_check` generates the code, and `self_check` runs it beside the model.
Start at `importer`.
"""
