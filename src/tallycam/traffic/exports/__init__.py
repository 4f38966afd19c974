"""What a count is handed over as."""
