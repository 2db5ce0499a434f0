"""What to tell a user whose model is refused, or converts to something that they may not mean."""
