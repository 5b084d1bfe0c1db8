"""A derivation as text, LaTeX, Markdown, HTML, source or SymPy."""
