"""The equation form and its calculus. Knows nothing of declarations, printing or code."""
