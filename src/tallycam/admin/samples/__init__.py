"""A drawn class and a drawn study, which a new site can load to try and then remove."""
