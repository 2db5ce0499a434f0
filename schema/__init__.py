"""What a model is: TensorFlow's messages, the TFLite layer, data types and the in-memory graph."""
