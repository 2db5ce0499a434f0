"""`--mixed`: int8 with as little in higher precision as a signal-to-noise ratio allows."""
