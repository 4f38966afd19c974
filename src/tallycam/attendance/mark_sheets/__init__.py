"""Importing past marks from a grid: a row for each student, and a column for each lesson."""
