"""Quantization of a lowered model: observe it, decide on a plan, apply the plan, and measure what it cost."""
