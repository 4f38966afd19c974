"""The tables for what live cameras record."""
