"""The readers, one for each format. Each returns a `Model`, whose nodes are `tf.*` unless the source is a .tflite."""
