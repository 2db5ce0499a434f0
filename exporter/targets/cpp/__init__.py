"""C++ sources that embed a model and register its operators."""
