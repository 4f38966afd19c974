"""Rosters as registrars send them, and importing them."""
