import itertools
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tallycam.boxes import Region
from tallycam.tracking.tracker import AssociationOptions
from tallycam.traffic.tracks.jobs import TrackingJob
from tallycam.traffic.tracks.road_video import RoadVideo

BOUNDS = Region(0, 0, 640, 360)


@given(
    st.none() | st.floats(0, 5000), st.booleans(), st.integers(0, 40), st.none() | st.integers(1, 40), st.floats(1, 900)
)
def test_chunks_cover_a_job_exactly_once(duration_s, can_seek, first, minutes, chunk_s):
    clip = RoadVideo(Path("a.mp4"), (1, ""), BOUNDS, duration_s, None, can_seek)
    job = TrackingJob(clip, BOUNDS, AssociationOptions(), False, first, minutes and first + minutes)
    chunks = job.split(chunk_s)
    assert (chunks[0].first, chunks[-1].stop) == (job.first, job.stop)
    assert all(before.first < before.stop == after.first for before, after in itertools.pairwise(chunks))
    assert all(chunk.length_s < chunk_s + 60 for chunk in chunks) if can_seek else chunks == [job]
