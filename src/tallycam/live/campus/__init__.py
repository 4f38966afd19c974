"""Cameras at a remote campus, which use a leased replica of their part of the register and queue their marks."""
