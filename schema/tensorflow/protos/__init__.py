"""TensorFlow's protocol buffer messages, compiled from the .proto files in this folder."""
