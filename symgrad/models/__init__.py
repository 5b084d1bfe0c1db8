"""Trained models in their users' units, and their files."""
