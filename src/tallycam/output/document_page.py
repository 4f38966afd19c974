"""A document as one HTML file, with no outside parts."""

from markupsafe import Markup

from tallycam.output import document_layout
from tallycam.output.cells import format_value
from tallycam.output.chart_svg import render_chart
from tallycam.output.document import Document, Medium
from tallycam.output.pages import render_page


def render_document_page(document: Document) -> str:
    return render_page(
        "tallycam.output",
        "document.html",
        title=document.title,
        subtitle=document.subtitle,
        logo_png=document.logo_png,
        sections=document.sections_for(Medium.PAGE),
        layout=document_layout,
        format_value=format_value,
        render_chart=render_chart,
        trust=Markup,
        kind_of=lambda block: type(block).__name__,
    )
