"""From a declaration to its equations."""
