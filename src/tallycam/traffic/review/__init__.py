"""Reviewing a study: describing corrections, the gallery, and proposals."""
