"""Rules that find known functions in TensorFlow's operators, before lowering takes them apart."""
