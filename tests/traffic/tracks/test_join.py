from hypothesis import given
from hypothesis import strategies as st

from tallycam.traffic.tracks.join import join_across_boundary
from tests.support.roads import drive


@given(st.sampled_from([(0, 400), (-300, 100), (400, 100), (0, -200)]), st.integers(60, 200))
def test_a_vehicle_that_turns_at_the_edge_stays_one_and_apart_from_its_neighbour(onward, apart_px):
    before = [drive((-400, y), (0, y), start_s=58, number=y) for y in (100, 100 + apart_px)]
    after = [drive((6, 100 + y), (onward[0], onward[1] + y), start_s=60) for y in (apart_px, 0)]
    tracks = sorted(join_across_boundary(before, after, 60), key=lambda track: track.id)
    assert [track.xyxy[[0, -1], 3].tolist() for track in tracks] == [[100 + y, onward[1] + y] for y in (0, apart_px)]


def test_a_walker_is_not_joined_to_a_car():
    car, walker = drive((-400, 100), (0, 100), start_s=58), drive((6, 100), (9, 100), start_s=60, kind="person")
    assert len(join_across_boundary([car], [walker], 60)) == 2
