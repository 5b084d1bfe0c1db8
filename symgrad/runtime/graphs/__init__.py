"""A graph's module: its arguments, its memory and its threads."""
