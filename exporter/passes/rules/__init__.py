"""Rewrite rules, one file for each kind of rewrite."""
