"""The tables for accounts, tokens and jobs."""
