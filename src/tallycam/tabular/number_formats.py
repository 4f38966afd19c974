"""Keeping the leading zeros and percent signs that a cell shows only through its number format.

calamine does not report number formats. These cells are therefore changed to text before it reads the workbook.
"""

import re
from xml.etree import ElementTree

from tallycam.tabular.cells import MAX_EXACT_NUMBER

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_XLSX_CELL = (
    rb'<(?P<prefix>(?:\w{1,20}:)?)c(?P<attributes> [^>]{0,200}?\bs="(?P<style>%s)"[^>]{0,200})(?<!/)>\s*+'
    rb"(?:<(?P=prefix)f\b[^<]*+(?:</(?P=prefix)f>\s*+)?)?<(?P=prefix)v>(?P<value>-?\d[\d.Ee+-]{0,40})<"
)
_XLSX_CELL_TYPE = re.compile(rb'\st="(\w+)"')
_ODS_VALUE = re.compile(rb'office:value="([^"]{1,40})"(?=[^>]{0,200}>\s*+<text:p>(0\d+|[^<]{1,40}%)</)')
# A FORMAT record: its type, size and index, the length of its pattern, and the pattern in 8 or 16 bits a character.
_XLS_FORMAT = re.compile(rb"\x1e\x04.\x00..(.)\x00(?:\x00(00+)|\x01((?:0\x00){2,}))", re.DOTALL)


def read_xlsx_formats(styles_xml: bytes) -> dict[bytes, str]:
    """The number formats that add leading zeros or a percent sign, by the index of their cell style."""
    styles = ElementTree.fromstring(styles_xml)
    custom = {node.get("numFmtId", ""): node.get("formatCode", "") for node in styles.iterfind("{*}numFmts/*")}
    by_id = _BUILT_IN_FORMATS | custom
    patterns = (by_id.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {b"%d" % index: pattern for index, pattern in enumerate(patterns) if re.search("%|^00+$", pattern)}


def apply_xlsx_formats(sheet_xml: bytes, formats: dict[bytes, str]) -> bytes:
    def to_text(cell: re.Match[bytes]) -> bytes:
        value, pattern = float(cell["value"]), formats[cell["style"]]
        is_number = _XLSX_CELL_TYPE.findall(cell["attributes"]) in ([], [b"n"])
        if is_number and "%" in pattern:
            text = _format_percentage(value)
        elif is_number and value.is_integer() and abs(value) < MAX_EXACT_NUMBER:
            text = (b"%d" % value).zfill(min(len(pattern), 255))
        else:
            return cell[0]
        attributes = _XLSX_CELL_TYPE.sub(b"", cell["attributes"])
        return b'<%sc%s t="str"><%sv>%s<' % (cell["prefix"], attributes, cell["prefix"], text)

    return re.sub(_XLSX_CELL % b"|".join(formats), to_text, sheet_xml) if formats else sheet_xml


def apply_ods_formats(content_xml: bytes) -> bytes:
    """An ODS cell holds the text that it shows beside its value."""

    def to_text(cell: re.Match[bytes]) -> bytes:
        return b'office:string-value="%s"' % (cell[2] if cell[2].isdigit() else _format_percentage(float(cell[1])))

    return _ODS_VALUE.sub(to_text, content_xml)


def xls_has_leading_zeros(content: bytes) -> bool:
    """Whether an XLS file defines a number format such as 00000."""
    return any(ord(length) == (narrow + wide).count(b"0") for length, narrow, wide in _XLS_FORMAT.findall(content))


def _format_percentage(share: float) -> bytes:
    return b"%g%%" % (share * 100)
