"""Pictures, videos and tables for people to read."""
