"""Writing SVG, in which users' text stays text."""

import re
import unicodedata

from markupsafe import Markup, escape

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def element(tag: str, content: str = "", /, **attributes: object) -> Markup:
    """Escapes the values, and the content unless it is `Markup`. An underscore in a name stands for a hyphen."""
    pairs = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{format(value, "g") if isinstance(value, float) else escape(value)}"'
        for name, value in attributes.items()
    )
    return Markup(_NOT_IN_XML.sub(" ", f"<{tag}{pairs}>{escape(content)}</{tag}>"))


def draw_svg(parts: list[Markup], view_box: str, label: str, **attributes: object) -> Markup:
    """The outer element. `label` is the text for screen readers."""
    return element(
        "svg",
        Markup("").join(parts),
        xmlns="http://www.w3.org/2000/svg",
        **attributes,
        role="img",
        aria_label=label,
        viewBox=view_box,
        font_family="sans-serif",
    )


def estimate_width_em(text: str) -> float:
    """The reader's font is not known, so this allows for a wide one."""
    return sum(1 if unicodedata.east_asian_width(letter) in "WF" else 0.62 for letter in text)


def shorten(text: str, max_width_em: float) -> str:
    if estimate_width_em(text) <= max_width_em:
        return text
    text = text[: int(2 * max_width_em)]
    while text and estimate_width_em(text) > max_width_em - 1:
        text = text[:-1]
    return f"{text.rstrip()}…"
