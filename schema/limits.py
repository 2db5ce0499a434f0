"""Bounds on what a model may ask for. docs/limits.md explains them."""

MAX_CONSTANT_BYTES = 2**32
MAX_RANK = 32
# The kernels count them in 16 bits.
MAX_OUTPUTS_OF_NODE = 2**16 - 1
MAX_NESTING = 48
MAX_NODES = 2_000_000
# Folding may make a constant this large, or twice as large as its inputs.
MAX_FOLDED_ELEMENTS = 2**14
