"""What users declare. Importing this loads neither SymPy nor Numba."""
