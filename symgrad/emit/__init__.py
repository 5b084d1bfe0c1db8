"""From a plan to a module's source."""
