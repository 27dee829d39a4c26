"""Model folders, devices and beam search on ONNX Runtime."""
