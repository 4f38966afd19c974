"""The drawn samples go through the default models like any user's files."""

from collections import Counter

import pytest
import tomli_w

import tallycam
from tallycam.tools.drawn_class import draw_class
from tallycam.tools.drawn_junction import DrawnJunction

pytestmark = pytest.mark.slow


def test_the_drawn_class_is_recognised(need, tmp_path):
    need("yunet", "sface")
    sample = draw_class(tmp_path)
    tallycam.import_roster(sample.roster, course="S")
    assert not tallycam.enroll(sample.portraits, consent="Drawn").refused
    roll = tallycam.roll(sample.photo, course="S", just_taken=True)
    assert (roll.present, roll.absent) == (sample.present, sample.absent)


def test_the_drawn_junction_is_counted(need, tmp_path):
    need("intel-2004", "yolox-nano")
    junction, video, scene = DrawnJunction(), tmp_path / "junction.mp4", tmp_path / "scene.toml"
    junction.save_video(video)
    scene.write_text(tomli_w.dumps(junction.scene))
    count = tallycam.count(video, scene=scene)
    counted = Counter({(turn.start.compass, turn.end.compass): len(turn.flow.events) for turn in count.movements})
    assert (counted - junction.movements).total() + (junction.movements - counted).total() <= 2
    assert sum(event.class_name == "car" for event in count.events) >= 0.9 * len(count.events)
