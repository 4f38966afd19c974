"""Measuring every method on the user's own machine and data."""
