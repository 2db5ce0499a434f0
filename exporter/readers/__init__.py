"""Readers. Each ends in a `Model` of `tf.*` nodes."""
