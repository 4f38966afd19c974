"""Files for learning management systems."""

from collections.abc import Mapping

from tallycam.output.tables import as_csv

_MOODLE_ACRONYMS = {"present": "P", "absent": "A"}


def moodle_csv(sheet: Mapping[str, str]) -> str:
    """One lesson for Moodle's attendance plugin. Anyone in review is left out, never sent as absent."""
    rows = [(person, _MOODLE_ACRONYMS[status]) for person, status in sheet.items() if status in _MOODLE_ACRONYMS]
    return as_csv([("idnumber", "status"), *rows])
