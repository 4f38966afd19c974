"""Cameras that are far from the register: they work from a leased copy of their part of it, and queue their marks."""
