"""From an encoded table to a trained, scored model."""
