"""From columns to a network's inputs and target."""
