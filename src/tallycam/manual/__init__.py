"""The manual as a small website, which the web app serves and `make manual` writes to a folder."""
