"""Photos and videos as frames with true times."""
