"""The steps of docs/tutorials/first-survey.md."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect

from tallycam.tools.drawn_junction import SIZE_PX, DrawnJunction
from tests.support.tutorials.reader import make_first_account

_JUNCTION = DrawnJunction()
_LEG_NAMES = {leg["compass"]: leg["name"] for leg in _JUNCTION.scene["legs"]}
TRUE_TURNS = Counter({(_LEG_NAMES[start], _LEG_NAMES[end]): cars for (start, end), cars in _JUNCTION.movements.items()})
DETAILS = {"Project": "Tutorial survey", "Client": "Sample Town Council", "Weather": "Dry"}


@dataclass(frozen=True)
class FinishedSurvey:
    automatic_turns: Counter
    corrected_turns: Counter
    pdf: Path


def make_first_survey(reader):
    make_first_account(reader)
    _add_video(reader)
    _draw_legs(reader)
    automatic_turns = _count(reader)
    _fix_mistakes(reader, TRUE_TURNS - automatic_turns)
    _give_details(reader)
    return FinishedSurvey(automatic_turns, _read_turns(reader), reader.download("Download the PDF"))


def _add_video(reader):
    reader.press("Traffic")
    reader.press("Samples and their files")
    video = reader.download("Junction video")
    reader.press("Traffic")
    reader.press("New study")
    reader.type("Name", "Drawn crossroads")
    with reader.page.expect_navigation():
        reader.press("Start")
    reader.choose_file("Choose videos", video)
    timeline = reader.page.locator(".card", has_text="2026-03-02 08:00:00")
    reader.picture("survey-video", reader.page.locator("#study"), timeline)
    reader.press("Next: what to count")


def _draw_legs(reader):
    page = reader.page
    for leg in _JUNCTION.scene["legs"]:
        reader.press("+ Junction leg")
        box = page.locator("#canvas").bounding_box()
        scale = box["width"] / SIZE_PX[0]
        for (x, y), click in zip(leg["points"], (page.mouse.down, page.mouse.up), strict=True):
            page.mouse.move(box["x"] + scale * x, box["y"] + scale * y)
            click()
        row = page.locator(".shape").last
        reader.type("Leg", leg["name"], within=row)
        reader.select("Its side", leg["compass"], within=row)
    expect(page.locator("#live-counts[aria-busy=false]")).to_contain_text("West Street", timeout=120_000)
    reader.picture("survey-legs", page.locator(".editor > .card"))


def _count(reader):
    reader.press("Save and count")
    reader.picture("survey-results", reader.page.locator(".figures"), reader.find_card("Turning movements"))
    return _read_turns(reader)


def _read_turns(reader):
    table = reader.find_card("Turning movements").locator("tbody")
    rows = [line.split("\t") for line in table.inner_text().splitlines()]
    return Counter({(start, end): int(total) for start, end, *_, total in rows})


def _fix_mistakes(reader, missed_turns):
    """Which cars the detector loses depends on the processor. On some it loses none."""
    rows = _list_events(reader, "Junction: unmatched tracks", "Unmatched tracks")
    if not rows:
        _practise_corrections(reader)
    for row in rows:
        start = row.get_by_role("cell").nth(3).inner_text().partition(" to ")[0]
        if turn := next((turn for turn in missed_turns.elements() if turn[0] == start), None):
            _set_exit(reader, row, turn[1])
            missed_turns[turn] -= 1
        else:
            _remove(reader, row)


def _practise_corrections(reader):
    first, second, *_ = _list_events(reader, "Junction: all movements", "Events")
    _set_exit(reader, first, first.get_by_role("cell").nth(3).inner_text().partition(" to ")[2])
    _remove(reader, second)
    reader.page.get_by_role("button", name="Undo").first.click()
    _wait_until_saved(reader)


def _list_events(reader, place, heading):
    """Each row is found by its button, since a correction takes rows out of the list."""
    reader.select("Place", place)
    events = reader.page.locator("#events")
    expect(events.get_by_role("heading")).to_contain_text(heading)
    names = [button.get_attribute("aria-label") for button in events.locator("tbody button").all()]
    return [events.locator("tr", has=reader.page.get_by_label(name, exact=True)) for name in names]


def _set_exit(reader, row, leg):
    reader.press("▶", within=row)
    reader.select("To", leg)
    reader.type("Note", "Seen in the clip")
    reader.page.locator("dialog video").wait_for()
    reader.picture("survey-correction", reader.page.get_by_role("dialog"))
    reader.press("Save")
    _wait_until_saved(reader)


def _remove(reader, row):
    reader.press("▶", within=row)
    reader.press("Remove from the count")
    _wait_until_saved(reader)


def _wait_until_saved(reader):
    expect(reader.page.locator("dialog[open], .toast.working")).to_have_count(0)


def _give_details(reader):
    reader.press("Report details")
    for label, text in DETAILS.items():
        reader.type(label, text)
    with reader.page.expect_navigation():
        reader.press("Save")
