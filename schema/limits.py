"""Bounds on what a model may ask for. docs/limits.md explains them."""

MAX_CONSTANT_BYTES = 2**32
# The runtime's kernels count a tensor's elements in 32 bits.
MAX_ELEMENTS = 2**31 - 1
# A constant that repeats its last value for more than this is filled at run time.
MAX_REPEATED_BYTES = 2**22
# What the tensors of one evaluation may take at a time, besides some copies of the weights and inputs.
MAX_EVALUATED_BYTES = 2**30
COPIES_OF_GIVEN = 3
MAX_RANK = 32
# The runtime's kernels count a node's outputs in 16 bits.
MAX_OUTPUTS_OF_NODE = 2**16 - 1
MAX_NESTING = 48
MAX_NODES = 2_000_000
# Folding may make a constant this large, or twice as large as its inputs.
MAX_FOLDED_ELEMENTS = 2**14
# A chain of folds may grow this far, or to twice the constants that it started from.
MAX_GROWN_ELEMENTS = 2**22
