"""Replaces a builtin that a target lacks with others that compute the same."""
