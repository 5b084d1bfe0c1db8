"""From equations to the source of a module."""
