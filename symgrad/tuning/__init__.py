"""Searching for a network and its fit, with Optuna."""
