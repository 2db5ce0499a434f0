"""The passes that turn the graph as read into a graph of builtins."""
