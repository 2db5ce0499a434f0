"""What each operator means: its kernel, its shape rule and its lowering to TFLite builtins."""
