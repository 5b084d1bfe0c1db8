"""What `predict` does with the cells of a table, as the first nodes of an ONNX graph."""
