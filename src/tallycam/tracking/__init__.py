"""Joining detections over time into tracks."""
