"""Enrolling faces, with consent."""
