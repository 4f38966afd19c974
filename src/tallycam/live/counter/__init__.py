"""A permanent traffic counter."""
