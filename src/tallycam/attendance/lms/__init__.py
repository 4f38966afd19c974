"""Exporting marks to learning management systems."""
