"""From a program to the loops that compute it. Nothing here differentiates, or writes code."""
