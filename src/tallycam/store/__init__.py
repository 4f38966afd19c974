"""A site's database and key."""
