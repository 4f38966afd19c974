"""The inference runtime and the files that it runs."""
