import os
import pickle

import pytest

from tallycam import settings
from tallycam.errors import FileError, MissingMethodError
from tallycam.files import atomic_write, check_output, numbered_paths


@pytest.mark.parametrize("ending", [KeyboardInterrupt, ValueError])
def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path, ending):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ending), atomic_write(path) as draft:
        draft.write_text("half")
        raise ending
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_the_draft_of_a_program_that_was_killed_goes_after_a_day(tmp_path):
    old, recent, users = (
        tmp_path / name
        for name in (".draft-tallycam-0a1b2c3d.mp4", ".draft-tallycam-4e5f6a7b.mp4", ".draft-20270102.txt")
    )
    recent.touch()
    for path in (old, users):
        path.touch()
        os.utime(path, (0, 0))
    with atomic_write(tmp_path / "out") as draft:
        draft.touch()
    assert [path.exists() for path in (old, recent, users)] == [False, True, True]


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    target, link = tmp_path / "private.csv", tmp_path / "latest.csv"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_pipe_is_never_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileError, match="a device or a pipe"), atomic_write(tmp_path / "pipe"):
        pass
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "is a folder"), ("alias.jpg", "is also an input"), ("in.jpg/out.jpg", "cannot be written")],
)
def test_an_impossible_output_is_refused_before_any_work(tmp_path, name, cause):
    (tmp_path / "in.jpg").touch()
    (tmp_path / "alias.jpg").symlink_to(tmp_path / "in.jpg")
    with pytest.raises(FileError, match=cause):
        check_output(tmp_path / name, [tmp_path / "in.jpg"])


def test_only_several_outputs_are_numbered(tmp_path):
    assert numbered_paths(tmp_path / "a.jpg", 1) == [tmp_path / "a.jpg"]
    assert [path.name for path in numbered_paths(tmp_path / "a.jpg", 2)] == ["a-1.jpg", "a-2.jpg"]


def test_errors_keep_their_message_between_processes(tmp_path):
    for error in (FileError(tmp_path, "is empty"), MissingMethodError("No model.", "detector", ("mtcnn",))):
        assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize(
    ("value", "offline"), [("1", True), ("yes", True), ("0", False), ("False", False), ("", False)]
)
def test_the_offline_switch(monkeypatch, value, offline):
    monkeypatch.setenv("TALLYCAM_OFFLINE", value)
    assert settings.is_offline() is offline
