"""What students can do themselves: sign in, see their record and query a mark."""
