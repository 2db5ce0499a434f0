"""TensorFlow's messages, and the signatures of its operators."""
