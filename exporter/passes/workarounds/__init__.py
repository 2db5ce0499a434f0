"""Passes that avoid a fault or a limit of some runtime."""
