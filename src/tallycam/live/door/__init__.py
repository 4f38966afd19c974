"""A camera that decides who may enter."""
