"""Formulas for people to read: text, LaTeX, Markdown and HTML."""
