"""Checks that say when a count is doubtful, why, and what to do about it."""
