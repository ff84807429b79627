"""Columns as they are given: containers, roles, targets, labels and the fitted schema.

Nothing here guesses what the data means; `_diagnostics` does. NumPy input never calls into polars
here, because polars hangs in a forked process.
"""
