"""A document as data. It is built once, and written as a page, a PDF and a workbook."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from typing import Self

from tallycam.output.charts import Chart


class Medium(Flag):
    PAGE = auto()
    PDF = auto()
    WORKBOOK = auto()
    READING = PAGE | PDF
    ALL = PAGE | PDF | WORKBOOK


class RowKind(Enum):
    BODY = auto()
    SUBTOTAL = auto()
    TOTAL = auto()


@dataclass(frozen=True)
class Column:
    title: str
    group: str = ""  # Neighbours in the same group share a heading above their titles.
    is_total: bool = False


@dataclass(frozen=True)
class Row:
    cells: Sequence[object]  # plain values, or `Cell`s, which formulas can refer to
    kind: RowKind = RowKind.BODY
    is_incomplete: bool = False  # It is shaded, and one of its cells should say why.


@dataclass(frozen=True)
class SheetChart:
    """A spreadsheet's own chart of some of a table's columns, against its first column. It leaves out totals."""

    title: str
    columns: Sequence[int]
    y_title: str
    is_line: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""
    label_columns: int = 1  # These stay in view, and are repeated where a wide table is split.
    chart: SheetChart | None = None

    @classmethod
    def from_rows(cls, title: str, header: Iterable[str], rows: Iterable[Sequence[object]], note: str = "") -> Self:
        return cls(title, list(map(Column, header)), list(map(Row, rows)), note)


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_warning: bool = False
    is_caption: bool = False  # It belongs to the drawings above it, and is left out where they are.


@dataclass(frozen=True)
class Facts:
    """Labels with their values. Headline figures are set large, side by side."""

    values: Mapping[str, object]
    is_headline: bool = False


@dataclass(frozen=True)
class Drawing:
    svg: str  # Users' text in it must be escaped, and it may use no style sheet.
    caption: str = ""


@dataclass(frozen=True)
class SideBySide:
    columns: Sequence[Sequence["Block"]]


# A workbook leaves out drawings and charts, and has a table's `SheetChart` in their place.
Block = Paragraph | Facts | Table | Drawing | Chart | SideBySide


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    sheet: str = ""  # its name in the workbook, if that is not its title
    media: Medium = Medium.ALL
    is_appendix: bool = False
    is_cover: bool = False  # The next section starts a new page.


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    logo_png: bytes = field(default=b"", repr=False)
    is_letter_size: bool = False  # The paper is A4 otherwise.

    def sections_for(self, medium: Medium) -> list[Section]:
        """Return the sections that have any content, with the appendices last unless they are sheets."""
        sections = (section for section in self.sections if medium in section.media and section.blocks)
        return sorted(sections, key=lambda section: section.is_appendix and medium is not Medium.WORKBOOK)
