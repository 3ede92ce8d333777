"""The model of the fabric. It imports nothing else of the project."""
