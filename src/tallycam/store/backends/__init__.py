"""The two databases that can hold a site, and how each is cleared of erased data."""
