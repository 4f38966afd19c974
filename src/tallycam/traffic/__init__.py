"""Lines, crossings and counts."""
