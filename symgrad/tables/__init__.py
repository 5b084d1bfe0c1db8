"""From a table on disk to a trained, scored model, and from a model to predictions."""
