"""TFLite Micro: its kernels and its memory."""
