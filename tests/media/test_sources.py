import os

import pytest
from PIL import Image

from tallycam.errors import FileError, TallycamError
from tallycam.media.photo import read_photo
from tallycam.media.sources import as_paths, list_folder, open_each


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def listed(folder):
    return [path.relative_to(folder).as_posix() for path in list_folder(folder)]


def test_a_folder_is_listed_in_natural_order_without_system_files(tmp_path):
    touch(tmp_path, "10.jpg", "2.jpg", "ada/1.jpg", ".DS_Store", "._2.jpg", "Thumbs.db", "__MACOSX/2.jpg")
    assert listed(tmp_path) == ["2.jpg", "10.jpg", "ada/1.jpg"]


def test_links_that_lead_in_circles_end(tmp_path):
    touch(tmp_path, "a/1.jpg", "b/2.jpg")
    for link, target in (("a/to-b", "b"), ("b/to-a", "a"), ("a/up", "..")):
        (tmp_path / link).symlink_to(tmp_path / target)
    assert listed(tmp_path) == ["a/1.jpg", "a/to-b/2.jpg", "b/2.jpg", "b/to-a/1.jpg"]


def test_bad_files_and_locked_subfolders_do_not_stop_the_others(tmp_path, monkeypatch):
    touch(tmp_path, "1-empty.jpg", "3-locked/a.jpg")
    Image.new("RGB", (8, 8)).save(tmp_path / "2-good.jpg")
    (tmp_path / "4-dangling.jpg").symlink_to("nowhere")
    monkeypatch.setattr(os, "access", lambda path, mode: "locked" not in path.name)  # Permissions do not bind root.
    failures = []
    assert [photo.path.name for photo in open_each(tmp_path, read_photo, failures)] == ["2-good.jpg"]
    assert [failure.path.name for failure in failures] == ["1-empty.jpg", "3-locked", "4-dangling.jpg"]


@pytest.mark.parametrize(("given", "cause"), [("a.jpg", "is empty"), (".", "nothing that can be used; .*is empty")])
def test_a_path_that_was_named_must_give_something(tmp_path, given, cause):
    touch(tmp_path, "a.jpg")
    with pytest.raises(FileError, match=cause):
        list(open_each(tmp_path / given, read_photo, []))


def test_one_path_or_many_each_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(as_paths("a.jpg")) == len(as_paths(["a.jpg", tmp_path / "a.jpg"])) == 1
    with pytest.raises(TallycamError, match="No file"):
        as_paths([])


def test_a_file_that_is_given_with_its_folder_is_opened_once(tmp_path):
    (tmp_path / "a.jpg").touch()
    assert list(open_each([tmp_path, tmp_path / "a.jpg"], lambda path: path.name, [])) == ["a.jpg"]
