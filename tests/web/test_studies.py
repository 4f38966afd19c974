import io
import shutil
import zipfile
from collections import Counter

import av
import pytest

import tallycam
from tests.support.crossroads import scene_text
from tests.support.studies import MOVEMENTS, SCENE, finished, movements, uploaded
from tests.support.web import ok


def test_an_upload_that_broke_off_goes_on(school, crossroads):
    analyst, content = school("analyst"), crossroads.read_bytes()
    api = "/api" + ok(analyst.post("/api/studies", json={"name": "Road"}))["location"]

    def send(start, stop):
        return analyst.put(f"{api}/videos/é 1.mp4?size={len(content)}&offset={start}", content=content[start:stop])

    ok(send(0, 5000))
    assert ok(analyst.get(api))["partial_uploads"] == [{"name": "é 1.mp4", "size": len(content), "received": 5000}]
    assert send(6000, None).status_code == 409
    ok(send(4000, None))
    study = ok(analyst.get(api))
    assert (study["partial_uploads"], study["videos"][0]["width"]) == ([], 640)
    assert (school.site.folder / "studies/1/videos/é 1.mp4").read_bytes() == content
    assert send(0, None).status_code == 409
    assert ok(analyst.get(f"{api}/frame?at_s=1")).content.startswith(b"\xff\xd8")
    ok(analyst.delete(api))
    assert not (school.site.folder / "studies/1").exists()


def test_what_is_no_video_or_no_scene_is_refused(school, crossroads):
    analyst = school("analyst")
    api = uploaded(analyst, crossroads)
    assert analyst.put(f"{api}/videos/notes.mp4", content=b"text").json()["detail"].startswith("notes.mp4: ")
    assert "playlist" in analyst.put(f"{api}/videos/list.m3u8", content=b"#EXTM3U").text
    assert analyst.put(f"{api}/videos/big.mp4?size={2**40}", content=b"x").status_code == 413
    assert analyst.put(f"{api}/videos/long.mp4?size=1", content=b"xx").status_code == 413
    line = {"lines": [{"name": "A", "points": [[0, 9], [99, 9]]}]}
    for wanted, words in [
        ({}, "nothing to count"),
        ({"scene": {"lines": [{"name": "A", "points": [[0, 9], [9999, 9]]}]}}, "outside"),
        ({"scene": line | {"reference": "frame.png"}}, "reference"),
        ({"scene": line | {"zone": None}}, "only text"),
        ({"scene": line, "options": {"detector": "model.onnx"}}, "Choose a detector"),
        ({"scene": line, "options": {"zone": "Nowhere"}}, "no time zone"),
    ]:
        answer = analyst.post(f"{api}/count", json=wanted)
        assert answer.status_code == 400 and words in answer.text and str(school.site.folder) not in answer.text
    assert ok(analyst.get(api))["state"] == "draft"


@pytest.mark.slow
def test_a_study_is_counted_recounted_watched_corrected_and_downloaded(school, crossroads):
    school.start_workers()
    analyst = school("analyst")
    api = uploaded(analyst, crossroads)
    scene = ok(analyst.post(f"{api}/scene-file", files={"file": ("scene.toml", scene_text())}))
    ok(analyst.post(f"{api}/count", json={"scene": scene, "options": {"detector": "motion", "zone": "UTC"}}))
    results = finished(analyst, api)
    assert movements(results) == Counter(MOVEMENTS)
    assert results["periods"][0].keys() >= {"start_s", "end_s", "covered_s", "raised", "flags", "label"}

    west = {"lines": [{"name": "west road", "points": [[120, 150], [120, 300]]}]}
    (line,) = ok(analyst.post(f"{api}/preview", json=west))["lines"]
    assert sum(line["forward"].values()) + sum(line["backward"].values()) == 1
    assert ok(analyst.get(f"{api}/results")) == results

    event = next(event for event in results["events"] if (event["from"], event["to"]) == ("N", "S"))
    with av.open(io.BytesIO(ok(analyst.get(f"{api}/events/{event['id']}/clip")).content)) as clip:
        frames = [frame.to_ndarray(format="bgr24").astype(int) for frame in clip.decode(video=0)]
    assert max((abs(frame - (113, 204, 46)).max(axis=2) < 20).sum() for frame in frames) > 100  # the box's green

    change = {
        "action": "reroute",
        "event": event["id"],
        "from_leg": "N",
        "to_leg": "W",
        "revision": results["revision"],
    }
    ok(analyst.post(f"{api}/corrections", json=change))
    assert "has changed" in analyst.post(f"{api}/corrections", json=change).text
    ok(analyst.post(f"{api}/count", json={"scene": scene | west}))
    results = finished(analyst, api)
    assert movements(results)["N", "W"] == 1 and results["corrections"][0]["by"] == "analyst"
    assert ok(analyst.get(f"{api}/strips/0/0")).content.startswith(b"\xff\xd8")
    packed = zipfile.ZipFile(io.BytesIO(ok(analyst.get(f"{api}/files/all.zip")).content))
    assert {"report.html", "study.xlsx", "events.csv", "scene.toml"} <= set(packed.namelist())
    assert analyst.get(f"{api}/files/study.json").status_code == 404


@pytest.mark.slow
def test_a_model_in_the_sites_folder_can_be_chosen_and_no_other_file(school, crossroads, need):
    (school.site.folder / "detectors").mkdir()
    shutil.copy(need("yolox-nano")[0], school.site.folder / "detectors/bridge.onnx")
    school.start_workers()
    analyst = school("analyst")
    api = uploaded(analyst, crossroads)
    assert "detectors/bridge.onnx" in ok(analyst.get(api.removeprefix("/api"))).text
    for detector, status in {"detectors/../key": 400, "rcnn": 400, "detectors/bridge.onnx": 200}.items():
        assert (
            analyst.post(f"{api}/count", json={"scene": SCENE, "options": {"detector": detector}}).status_code == status
        )
    assert "bridge" in str(finished(analyst, api)["models"])


@pytest.mark.slow
def test_deleting_a_study_deletes_the_pictures_that_are_stored_with_its_tracks(school, crossroads):
    analyst, tracks = school("analyst"), school.site.folder / "tracks"
    api = uploaded(analyst, crossroads)
    (video,) = school.site.folder.glob("studies/*/videos/*")
    for path in (video, crossroads):
        tallycam.count(path, ["0,200,640,200"], detector="motion")
    assert len(list(tracks.iterdir())) == 2
    ok(analyst.delete(api))
    assert len(list(tracks.iterdir())) == 1
