"""Forward equations as ONNX nodes. Nothing here knows of layers."""
