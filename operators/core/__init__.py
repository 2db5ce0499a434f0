"""The registry of operators, the traits of builtins, and the builders that make graphs of them."""
