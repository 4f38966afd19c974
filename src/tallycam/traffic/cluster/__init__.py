"""Tracking on many machines, with Ray."""
