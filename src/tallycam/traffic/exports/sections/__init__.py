"""The parts of the report for the client. Each is built once, for the page, the PDF and the workbook."""
