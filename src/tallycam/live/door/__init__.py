"""A camera that decides who may come in."""
