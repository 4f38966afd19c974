"""One module for each command, named after it. Each parses its arguments, calls one function and prints."""
