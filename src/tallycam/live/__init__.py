"""Cameras that run all day."""
