"""One file that runs without TensorFlow: ONNX, or LiteRT for phones."""
