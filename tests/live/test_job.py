from pathlib import Path

from tallycam.live.job import WatchContext


def test_a_write_that_fails_unexpectedly_is_reported():
    notices = []
    context = WatchContext(None, None, Path(), None, None, notices.append)
    context.write_later(lambda: 1 / 0)
    context.db_writer.shutdown()
    assert notices == ["Not recorded: division by zero"]
