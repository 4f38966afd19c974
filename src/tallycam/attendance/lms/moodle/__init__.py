"""Working with Moodle through its web service: pulling rosters, and pushing marks to its attendance plugin."""
