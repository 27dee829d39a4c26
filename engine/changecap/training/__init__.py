"""Datasets, trainers, metrics and ONNX export. Needs the `train` extra."""
