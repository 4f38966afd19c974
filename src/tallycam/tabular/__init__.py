"""Reading a table from a CSV file or a workbook, as people really save it."""
