"""The TFLite file format, and the releases of its runtime."""
