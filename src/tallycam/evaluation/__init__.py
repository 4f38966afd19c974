"""Scoring detectors, trackers and counts against labels, and comparing methods."""
