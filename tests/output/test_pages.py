import re

from tallycam.output.chart_svg import render_chart
from tallycam.output.charts import Chart
from tallycam.output.pages import render_page, write_page
from tallycam.output.tables import Share

AWKWARD = "<b>$x^2$ & 王芳</b>"


def test_a_package_brings_its_own_templates(tmp_path, monkeypatch):
    (tmp_path / "own_pages/templates").mkdir(parents=True)
    (tmp_path / "own_pages/__init__.py").touch()
    (tmp_path / "own_pages/templates/page.html").write_text(
        '{% extends "base.html" %}{% import "parts.html" as parts %}{% block content %}'
        '{{ parts.table(["Name", "Rate"], rows) }}{{ parts.figures({"Rate": none}) }}{{ parts.chart(svg) }}'
        "{% endblock %}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    html = render_page(
        "own_pages", "page.html", title=AWKWARD, rows=[[AWKWARD, Share(0.5)]], svg=render_chart(Chart("Empty", []))
    )
    write_page(tmp_path / "page.html", html)
    assert (tmp_path / "page.html").read_text("utf-8") == html
    assert "<b>" not in html and "&lt;b&gt;" in html
    assert '<td class="number">50%</td>' in html and "<svg" in html
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:href="|src="|url\()([^")]*)', html))
