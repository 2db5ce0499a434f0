"""The passes for a .tflite source, whose operators stay as they are unless a flag changes them."""
