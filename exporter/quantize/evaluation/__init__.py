"""What quantization cost: measured against the float model, and judged."""
