import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.traffic.scene.identity import identify_shapes
from tallycam.traffic.scene.scene import Leg, Line, Scene


def ids_after(*drawings):
    shapes = []
    for lines in drawings:
        shapes = identify_shapes(Scene(lines=tuple(map(Line.parse, lines.split()))), shapes)
    return [shape.id for shape in shapes if shape.is_drawn]


@pytest.mark.parametrize(
    ("drawings", "ids"),
    [
        (["a=0,0,100,0", "b=100,5,0,5"], [1]),
        (["a=0,0,100,0", "a=0,300,100,300"], [1]),
        (["0,0,100,0", "0,40,100,40", "0,80,100,80"], [1]),
        (["a=0,0,100,0 b=0,50,100,50", "b=0,0,100,0 a=0,50,100,50"], [1, 2]),
        (["0,0,100,0 0,10,100,10", "0,12,100,12"], [2]),
        (["a=0,0,100,0 b=0,50,100,50", "b=0,50,100,50", "b=0,50,100,50 c=100,2,0,2"], [2, 1]),
        (["a=0,0,100,0", "b=0,40,100,40"], [2]),
        (["0,50,100,50", "50,0,50,100"], [2]),
        (["0,0,100,0", "110,0,200,0"], [2]),
    ],
)
def test_which_line_is_which(drawings, ids):
    assert ids_after(*drawings) == ids


def test_a_leg_is_never_a_line():
    gate = Line(0, 0, 100, 0, "north")
    assert [
        shape.id for shape in identify_shapes(Scene(legs=(Leg(gate, "N"),)), identify_shapes(Scene(lines=(gate,)), []))
    ] == [
        2,
        1,
    ]


@given(st.lists(st.integers(0, 99), min_size=1, max_size=6, unique=True), st.randoms())
def test_lines_that_stay_keep_their_ids_whatever_becomes_of_the_others(heights, random):
    rows = random.sample(range(len(heights)), random.randint(1, len(heights)))
    before = " ".join(f"{row}=0,{y},100,{y}" for row, y in enumerate(heights))
    after = " ".join(f"{place}=100,{heights[row]},0,{heights[row]}" for place, row in enumerate(rows))
    assert ids_after(before, after) == [row + 1 for row in rows]
