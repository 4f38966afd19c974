"""The files that a count writes: the report, the workbook, CSV and UTDF files, and annotated videos."""
