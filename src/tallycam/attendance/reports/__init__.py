"""Attendance reports and lists, each returned as a `Report`."""
