"""Traffic studies that are kept in the site, and counted in other processes."""
