"""A finished count, and its tables."""
