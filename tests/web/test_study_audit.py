"""Drawing a bent gate, and auditing a junction blind, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import look_at, press
from tests.support.crossroads import Crossroads
from tests.support.studies import MOVEMENTS, SCENE, finished, movements, uploaded
from tests.support.web import eventually, ok

pytestmark = pytest.mark.slow


@pytest.fixture
def junction(school, tmp_path):
    client = school("analyst")
    api = uploaded(client, Crossroads(movements=MOVEMENTS).film(tmp_path / "2027-03-01_07-00-00.mp4"))
    ok(
        client.post(
            f"{api}/count", json={"scene": SCENE | {"classes": {"rail": ["tram"]}}, "options": {"detector": "motion"}}
        )
    )
    finished(client, api)
    return client, api


def open_page(browse, path):
    page = browse("analyst")
    page.goto(page.evaluate("location.origin") + path)
    return page


def test_a_junction_is_counted_blind_by_keys_and_taps(browse, junction, tmp_path):
    client, api = junction
    crossed_s = [trip.enters_s + 32 / (trip.speed_kmh / 3.6) for trip in Crossroads(movements=MOVEMENTS).trips]
    page, asked = open_page(browse, f"{api.removeprefix('/api')}/audit"), []
    page.on("request", lambda request: asked.append(request.url.partition(api)[2].split("/")[1:2]))
    page.get_by_label("north road").uncheck()
    look_at(page, "audit-draw")
    press(page, "Draw the sample")
    expect(page.get_by_role("button", name="Count period 1")).to_be_visible()
    look_at(page, "audit-drawn")
    blind = ok(client.get(f"{api}/audit"))
    assert set(filter(blind.get, blind)) == {"places", "state", "sample", "tolerance", "classes", "flows", "periods"}
    assert len(blind["periods"]) == 1 and not blind["periods"][0]["draft"]

    def go_to(time_s):
        page.get_by_label("Time", exact=True).fill(f"{round(time_s / 0.04) * 0.04:g}")

    press(page, "Count period 1")
    go_to(crossed_s[0])
    page.keyboard.press("w")  # from N, through
    page.keyboard.press("e")
    page.keyboard.press("Backspace")
    eventually(lambda: len(ok(client.get(f"{api}/audit"))["periods"][0]["draft"]) == 1)
    page.reload()
    press(page, "Count period 1")
    expect(page.get_by_text("Last: vehicle, N to S")).to_be_visible()
    go_to(crossed_s[1])
    press(page, "W to N")
    go_to(crossed_s[2])
    press(page, "S to E")
    page.keyboard.press("2")
    press(page, "E to W")  # The count has no such vehicle.
    expect(page.get_by_text("Last: tram, E to W")).to_be_visible()
    expect(page.get_by_role("button", name="vehicle")).to_have_attribute("aria-pressed", "true")
    look_at(page, "audit-counting")
    go_to(blind["periods"][0]["played_s"][1] - 10.1)
    expect(page.get_by_role("button", name="Finish this period")).to_be_disabled()
    go_to(0)
    for key in ("ArrowUp",) * 4 + ("Space",):
        page.keyboard.press(key)
    expect(page.get_by_label("Speed")).to_have_value("4")
    expect(page.get_by_role("button", name="Finish this period")).to_be_enabled()
    assert {tuple(parts) for parts in asked} <= {(), ("audit",), ("playback",)}
    page.keyboard.press("Enter")
    expect(page.get_by_text("The error in volume is 25.0%")).to_be_visible()
    look_at(page, "audit-result")
    assert "does not meet the tolerance of 5%" in client.get(f"{api}/files/report.html").text
    assert ok(client.get(f"{api}/audit"))["result"]["classes"]["rail"]["errors"] == 1

    # After a leg is moved, the line alone is audited, from a spreadsheet.
    moved = SCENE | {"legs": [SCENE["legs"][0] | {"points": [[260, 125], [380, 125]]}, *SCENE["legs"][1:]]}
    ok(client.post(f"{api}/count", json={"scene": moved}))
    finished(client, api)
    page.reload()
    expect(page.get_by_text("The leg N was moved.")).to_be_visible()
    page.get_by_label("junction").uncheck()
    press(page, "Draw a new sample")
    press(page, "Count period 1")
    expect(page.locator(".player text", has_text="southbound")).to_be_visible()
    look_at(page, "audit-line")
    press(page, "Stop for now")
    assert client.get(f"{api}/audit/sheet").content.startswith(b"PK")
    (sheet := tmp_path / "counts.csv").write_text("Period,Direction,Vehicles\n1,southbound,1\n1,northbound,1\n")
    page.get_by_text("Count in a spreadsheet instead").click()
    page.get_by_label("The sheet, filled in").set_input_files(sheet)
    press(page, "Import")
    expect(page.get_by_text("The error in volume is 0.0%")).to_be_visible()
    expect(page.get_by_text("1 had been counted, with a total error of 25.0%")).to_be_visible()


def test_a_gate_is_bent_and_a_turn_is_banned_in_the_editor(browse, junction):
    client, api = junction
    page = open_page(browse, f"{api.removeprefix('/api')}#scene")
    handle = page.locator("[data-bend=legs-0-1]").bounding_box()
    page.mouse.move(x := handle["x"] + handle["width"] / 2, y := handle["y"] + handle["height"] / 2)
    page.mouse.down()
    page.mouse.move(x, y + 30, steps=3)
    page.mouse.up()
    page.get_by_role("button", name="Add a bend").first.click()
    expect(page.locator("#lines-0-2")).to_be_visible()
    page.keyboard.press("Delete")
    page.get_by_role("group", name="Banned turns from N").get_by_label("through").check()
    look_at(page, "scene-bends")
    press(page, "Save and count")
    eventually(lambda: ok(client.get(api))["scene"]["legs"][0].get("banned"))
    results, scene = finished(client, api), ok(client.get(api))["scene"]
    assert (len(scene["legs"][0]["points"]), len(scene["lines"][0]["points"])) == (3, 2)
    assert movements(results) == dict.fromkeys(MOVEMENTS, 1)
    assert [(turn["from"], turn["to"]) for turn in results["banned_turns"]] == [("N", "S")]
    assert len(ok(client.get(f"{api}/playback"))["gates"][1]["points"]) == 3
