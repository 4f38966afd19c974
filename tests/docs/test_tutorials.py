"""Each tutorial works from an empty site, and its text names the controls that its steps use."""

import re
from pathlib import Path

import pypdfium2
import pytest

from tallycam.tools.drawn_class import STUDENTS
from tests.support.tutorials.reader import start_reading
from tests.support.tutorials.roll_call import take_first_roll
from tests.support.tutorials.survey import DETAILS, TRUE_TURNS, make_first_survey

DOCS = Path(__file__).parents[2] / "docs"


def check_text(name, reader, pictures):
    text = (DOCS / "tutorials" / name).read_text("utf-8")
    in_bold = [" ".join(words.split()) for words in re.findall(r"\*\*(.+?)\*\*", text, re.DOTALL)]
    remaining = iter(reader.used)  # A step that is repeated is described once.
    assert next((control for control in in_bold if control not in remaining), None) is None, reader.used
    assert set(reader.used) <= set(in_bold)
    assert re.findall(r"/images/([\w-]+)\.png", text) == list(dict.fromkeys(pictures))


def count_errors(turns):
    return (turns - TRUE_TURNS).total() + (TRUE_TURNS - turns).total()


@pytest.mark.slow
def test_the_first_roll_call_ends_in_a_file_for_moodle(need, tmp_path):
    need("yunet", "sface")
    pictures = []
    with start_reading(tmp_path, lambda name, _: pictures.append(name)) as reader:
        moodle_file = take_first_roll(reader)
    statuses = {"Eli Sample": "A", "Robin Sample": "E"}
    rows = ["idnumber,status", *(f"{person},{statuses.get(name, 'P')}" for person, name in STUDENTS.items())]
    assert moodle_file.read_text().splitlines() == rows
    assert "\n".join(rows) in (DOCS / "tutorials/first-roll-call.md").read_text("utf-8")
    check_text("first-roll-call.md", reader, pictures)


@pytest.mark.slow
def test_the_first_survey_ends_in_a_corrected_pdf(need, tmp_path):
    need("intel-2004", "yolox-nano")
    pictures = []
    with start_reading(tmp_path, lambda name, _: pictures.append(name)) as reader:
        survey = make_first_survey(reader)
    errors = count_errors(survey.automatic_turns)
    assert errors <= 3 and count_errors(survey.corrected_turns) <= max(errors - 1, 0)
    with pypdfium2.PdfDocument(survey.pdf) as pdf:
        first_page = " ".join(pdf[0].get_textpage().get_text_range().split())
    assert f"{survey.corrected_turns.total()} Motor vehicles" in first_page
    assert [text for text in DETAILS.values() if text not in first_page] == []
    check_text("first-survey.md", reader, [*pictures, "survey-pdf"])


def test_the_pictures_are_small():
    sizes = {path.name: path.stat().st_size for path in DOCS.glob("images/*.png")}
    assert sizes and [name for name, size in sizes.items() if size >= 100_000] == []
