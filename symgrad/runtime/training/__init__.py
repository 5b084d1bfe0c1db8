"""A network's module: its training loop, its threads and its public functions."""
