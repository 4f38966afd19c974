"""A count as a survey reports it: by quarter of an hour, with its peaks, days, speeds and passenger-car units."""
