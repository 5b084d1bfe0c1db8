"""The fixed part of a generated module.

These files are joined end to end after a model's own maths, so they share one namespace: they import
nothing of symgrad but each other, and only with `from ... import name`.
"""
