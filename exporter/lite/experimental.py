"""The parts of `tf.lite.experimental` that go with the interpreter."""

from ai_edge_litert.interpreter import OpResolverType, load_delegate

__all__ = ["OpResolverType", "load_delegate"]
