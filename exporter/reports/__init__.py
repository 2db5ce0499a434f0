"""What a user is told of a model or a conversion."""
