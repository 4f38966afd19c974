"""Telling other systems what the cameras see."""
