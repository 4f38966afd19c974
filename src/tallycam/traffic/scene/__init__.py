"""What to count: the lines, lanes, zones and junction legs that are drawn on the picture."""
