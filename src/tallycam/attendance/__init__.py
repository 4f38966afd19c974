"""Enrolment, roll calls and the register."""
