"""Charts as data. `chart_svg` draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

# Readers with any of the common kinds of colour blindness can tell these apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY = PALETTE = (
    "#1668a8", "#e08a00", "#0b8a66", "#c8442b", "#a8609a", "#56b4e9", "#c9b800", "#8794a1",
)  # fmt: skip
LIGHT_GREY, LIGHT_ORANGE = "#dde3e9", "#fdf0d5"


class SeriesStyle(Enum):
    LINE = auto()
    LINE_WITH_MARKERS = auto()
    MARKERS = auto()
    SCATTER = auto()  # translucent dots, for many points
    # Steps and columns take x values that are 1 apart, and rows take such y values.
    STEPS = auto()
    FILLED_STEPS = auto()
    COLUMNS = auto()  # Several series of columns stand side by side.
    ROWS = auto()


@dataclass(frozen=True)
class ChartSeries:
    style: SeriesStyle
    x: Sequence[float]
    y: Sequence[float]  # NaN leaves a gap.
    name: str = ""  # Only a series with a name is in the legend.
    labels: Sequence[str] = ()  # the text at the end of each column or row
    y_intervals: Sequence[tuple[float, float]] = ()  # an error bar for each marker


@dataclass(frozen=True)
class ChartBand:
    """Shading behind some ranges of x."""

    ranges: Sequence[tuple[float, float]]
    colour: str
    name: str = ""


@dataclass(frozen=True)
class ChartAxis:
    title: str = ""
    limits: tuple[float, float] | None = None  # By default, the axis fits the data.
    ticks: Mapping[float, str] | None = None  # The default is round numbers. A label may have several lines.
    is_count: bool = False  # The axis starts at 0, and its ticks are whole numbers.
    is_log: bool = False


@dataclass(frozen=True)
class Chart:
    """The series take the colours of `PALETTE` in order."""

    description: str  # the caption, and the text for screen readers
    series: Sequence[ChartSeries]
    x_axis: ChartAxis = ChartAxis()
    y_axis: ChartAxis = ChartAxis()
    bands: Sequence[ChartBand] = ()
    size_pt: tuple[float, float] = (648, 216)  # The legend adds to the height.


def percent_axis(title: str = "") -> ChartAxis:
    """An axis for shares from 0 to 1."""
    return ChartAxis(title, (-0.02, 1.04), {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)})


def find_index_ranges(selected: Sequence[bool]) -> list[tuple[float, float]]:
    """The x range that each run of true values covers, where the value with index i is drawn at x = i."""
    edges = [row - 0.5 for row, pair in enumerate(pairwise([False, *selected, False])) if pair[0] != pair[1]]
    return list(zip(edges[::2], edges[1::2], strict=True))
