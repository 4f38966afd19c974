"""The face recognisers."""
