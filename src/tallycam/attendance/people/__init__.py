"""People, courses, campuses and rooms, and who is on which course."""
