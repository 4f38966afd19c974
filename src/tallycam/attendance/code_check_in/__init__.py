"""Checking in from a student's phone, with a changing code on the room's screen."""
