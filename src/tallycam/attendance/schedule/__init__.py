"""Lessons, and the calendars and weekly rules that they come from."""
