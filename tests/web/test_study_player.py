"""The browser plays a study by its clock, whatever the format of its files."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import look_at, press
from tests.support.studies import finished, uploaded
from tests.support.videos import record
from tests.support.web import ok

pytestmark = pytest.mark.slow
TIMES_S = [step / 10 for step in range(60)]
READ_BAR = """() => {
  const context = new OffscreenCanvas(128, 96).getContext("2d");
  context.drawImage(player.video, 0, 0);
  return Math.round(context.getImageData(0, 72, 128, 1).data.findIndex((level, at) => at % 4 === 1 && level > 150) / 8);
}"""


def test_a_time_range_is_played_across_files_and_a_gap(browse, school, tmp_path):
    client = school("analyst")
    api = uploaded(client, record(tmp_path / "2027-03-01_07-00-00.avi", TIMES_S, "mpeg4", rate=10))
    second = record(tmp_path / "2027-03-01_07-05-00.mov", TIMES_S, "libx265", rate=10)
    ok(client.put(f"{api}/videos/{second.name}", content=second.read_bytes()))
    scene = {"lines": [{"name": "Kerb", "points": [[0, 50], [128, 50]]}]}
    ok(client.post(f"{api}/count", json={"scene": scene, "options": {"detector": "motion"}}))
    finished(client, api)
    page = browse("analyst")
    page.evaluate(
        """async (api) => {
          const { createPlayer } = await import("/static/study-player.js");
          const onEnd = () => (document.title = "ended");
          self.player = await createPlayer(api, document.querySelector("main"), { startS: 4.5, endS: 303, onEnd });
        }""",
        api,
    )
    expect(page.locator(".player output")).to_have_text("2027-03-01 07:00:04")
    expect(page.locator(".player [role=status]")).to_be_hidden()
    assert page.evaluate(READ_BAR) == 45
    page.get_by_label("Speed").select_option("2")
    press(page, "Play")
    expect(page).to_have_title("ended")
    expect(page.locator(".player output")).to_have_text("2027-03-01 07:05:03")
    expect(page.locator(".player video")).to_have_js_property("seeking", False)
    assert page.evaluate(READ_BAR) == 30
    page.evaluate("player.setStretch(0, Infinity)")
    page.get_by_label("Go to").fill("2027-03-01T07:02:01")
    expect(page.get_by_text("There is no video of this time.")).to_be_visible()
    look_at(page, "study-player")
