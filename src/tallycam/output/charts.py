"""Charts for pages: Matplotlib figures in one style, as inline SVG."""

import io
import re
import threading
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

INK, MUTED, RULE = "#1c2733", "#5b6875", "#dde3e9"
# These stay apart for readers with any of the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY = PALETTE = (
    "#1668a8", "#e08a00", "#0b8a66", "#c8442b", "#a8609a", "#56b4e9", "#c9b800", "#8794a1",
)  # fmt: skip

_STYLE: Any = {
    "svg.fonttype": "none",  # The browser draws the text, so names in any script show and can be searched.
    "text.parse_math": False,
    "text.usetex": False,
    "text.color": INK,
    "font.family": "sans-serif",
    "font.size": 9.5,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10.5,
    "grid.color": RULE,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "date.converter": "concise",
}
_STYLE_LOCK = threading.Lock()  # Matplotlib's style belongs to the whole process.


def render_chart(draw: Callable[[Axes], object], caption: str, *, size_in: tuple[float, float] = (9, 3.2)) -> Markup:
    """What `draw` puts on a fresh pair of axes, as an <svg> element. `about` describes it to screen readers."""
    text = io.StringIO()
    # The salt keeps the ids of one page's charts apart, and the same from run to run.
    style = _STYLE | {"svg.hashsalt": caption}
    with _STYLE_LOCK, matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(size_in, layout="constrained")
        draw(figure.add_subplot())
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=metadata, transparent=True)
    svg = text.getvalue()
    svg = svg[svg.index("<svg") + len("<svg") :]
    svg = re.sub(r'(?<=<g id=")', f"c{zlib.crc32(caption.encode(errors='replace')):x}-", svg)
    return Markup('<svg class="chart" role="img" aria-label="{}"').format(caption) + Markup(svg)
