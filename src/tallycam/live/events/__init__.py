"""Sending the cameras' events to other systems."""
