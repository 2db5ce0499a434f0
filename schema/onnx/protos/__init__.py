"""ONNX's protocol buffer messages, compiled from the .proto file in this folder."""
