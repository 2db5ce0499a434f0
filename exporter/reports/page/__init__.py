"""The report as one HTML page that loads nothing else and runs no script."""
