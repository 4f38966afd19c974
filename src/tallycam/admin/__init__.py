"""Running a site: accounts, tokens, boxes, cameras, studies, erasure and backups."""
