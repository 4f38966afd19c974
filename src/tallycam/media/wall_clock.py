"""The time of day, on boards that have no battery to keep it."""

import time
from datetime import UTC, datetime

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message

# Tallycam is newer than this, so an earlier time means that the clock is not set.
_EARLIEST = datetime(2026, 1, 1, tzinfo=UTC)


def check_clock() -> None:
    if (now := monotonic_to_datetime(time.monotonic())) < _EARLIEST:
        raise TallycamError(
            Message(
                f"The clock is not set: it says {now:%Y-%m-%d}. Connect to a network with a time server.",
                Hint(cli="Or set it with `sudo timedatectl set-time`."),
            )
        )


def unix_offset_s() -> float:
    """Added to a monotonic time, this gives a Unix time. It changes when the clock is set."""
    return time.time() - time.monotonic()


def monotonic_to_datetime(monotonic_s: float) -> datetime:
    return datetime.fromtimestamp(monotonic_s + unix_offset_s(), UTC)
