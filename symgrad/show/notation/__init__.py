"""Formulas as trees, in index form and in matrix form, and their layout."""
