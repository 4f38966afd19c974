import itertools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.faces.liveness.actions import PROMPTS
from tallycam.faces.liveness.challenge import STEP_LIMIT_S, STEPS, Challenge
from tallycam.media.frame import Frame
from tallycam.media.photo import read_photo
from tests.support import people
from tests.support.spoofs import Attempts, held_up, looped

ALL_SEQUENCES = [
    actions
    for actions in itertools.product(PROMPTS, repeat=STEPS)
    if all(action != other for action, other in itertools.pairwise(actions))
]
sequences, actions = st.sampled_from(ALL_SEQUENCES), st.sampled_from(list(PROMPTS))
in_time = st.lists(st.floats(0.1, STEP_LIMIT_S - 0.1), min_size=STEPS, max_size=STEPS)


def played(asked, done, waits_s):
    challenge = Challenge(asked)
    challenge.observe(0, None)
    for time_s, action in zip(itertools.accumulate(waits_s), done, strict=False):
        challenge.observe(time_s, action)
    return challenge


def test_every_sequence_is_drawn():
    source = random.Random(0)
    assert {Challenge.random(source).actions for _ in range(2000)} == set(ALL_SEQUENCES)


@given(sequences, in_time)
def test_the_right_actions_in_time_pass(asked, waits_s):
    assert played(asked, asked, waits_s).passed is True
    assert played(asked, asked[:-1], waits_s).prompt == PROMPTS[asked[-1]]


@given(sequences, in_time, st.integers(0, STEPS - 1))
def test_one_late_action_fails(asked, waits_s, step):
    waits_s[step] += STEP_LIMIT_S
    assert played(asked, asked, waits_s).passed is False


@given(sequences, st.integers(0, STEPS - 1), actions)
def test_a_wrong_action_fails_whatever_follows(asked, step, extra):
    done = [*asked[:step], extra, *asked[step:]]
    if extra != asked[step]:
        assert played(asked, done, [2.2] * len(done)).reason == f"{extra} instead of {asked[step]}"


@given(sequences)
def test_carrying_on_for_a_moment_is_forgiven(asked):
    assert played(asked, [action for action in asked for _ in range(2)], [0.8] * 2 * STEPS).passed


@given(st.lists(st.tuples(actions, st.floats(0.3, 4)), min_size=1, max_size=8))
def test_a_looped_recording_fits_at_most_one_sequence(recording):
    done, waits_s = zip(*recording * 5, strict=True)
    assert sum(bool(played(asked, done, waits_s).passed) for asked in ALL_SEQUENCES) <= 1


@pytest.fixture(scope="module")
def attempt(need):
    need("yunet", "sface", "face-mesh")
    return Attempts()


def timed(pictures):
    return (Frame(pixels, step / 10) for step, pixels in enumerate(pictures))


@pytest.mark.parametrize("wave", [0, 1], ids=["still", "waved"])
def test_a_photo_does_no_action(attempt, tmp_path, wave):
    photo = people.saved(people.scene(320, 280, (people.face(2, scale=1.5), 160, 140)), tmp_path / "photo.png")
    assert attempt(Challenge(["shake", "nod"]), held_up(photo, wave)).reason == "no shake within 5 s"


@pytest.mark.parametrize(
    ("persons", "reason"),
    [
        ([None] * 5, "no face was seen"),
        ([2] * 5, "the video ended first"),
        ([2] * 5 + [None] * 8 + [2] * 5, "the face left the picture"),
        ([2] * 5 + [11] * 8, "the face changed"),
    ],
)
def test_it_takes_one_unbroken_track_of_one_person(attempt, persons, reason):
    pictures = (people.scene(200, 220) if person is None else people.portrait(person) for person in persons)
    assert attempt(Challenge(["nod"]), timed(pictures)).reason == reason


def test_real_eyes_and_mouths_are_read(attempt, data):
    def looks(*runs):
        return timed(read_photo(data / f"yale/subject03.{look}").frame.pixels for look, n in runs for _ in range(n))

    blinking = [("normal", 6), ("sleepy", 2), ("normal", 2), ("sleepy", 2), ("normal", 4)]
    assert attempt(Challenge(["blink", "open-mouth"]), looks(*blinking, ("surprised", 4))).passed


def test_a_recording_of_a_real_shake_does_only_that(attempt, data):
    clip = data / "face-clips/head-turns.gif"
    challenge = attempt(Challenge(["shake", "nod"]), looped(clip))
    assert (challenge.done, challenge.passed) == (1, False)


def test_the_command_prompts_and_exits_by_the_outcome(attempt, data, command):
    clip = data / "face-clips/head-turns.gif"
    printed = command("challenge", clip, "--action", "shake", "--json")
    assert json.loads(printed.out)["passed"] and "Shake your head" in printed.err
    assert "shake instead of nod" in command("challenge", clip, "--action", "nod", fails=True).out
    assert "Choose from: blink" in command("challenge", clip, "--action", "wave", fails=True).err
