"""The messages and tensors of ONNX files."""
