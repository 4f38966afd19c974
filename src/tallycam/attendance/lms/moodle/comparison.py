"""Deciding what to do about one mark, from the mark here, the one in Moodle, and both as they last were."""

from dataclasses import dataclass, replace
from enum import StrEnum


class MarkState(StrEnum):
    AGREED = "agreed"
    SENDING = "sending"  # It stays so until Moodle is seen to hold it.
    CONFLICT = "conflict"
    LEFT_DIFFERENT = "left_different"  # by a user, until either mark changes again


class Obstacle(StrEnum):
    NO_USER = "no_user"
    NO_STATUS = "no_status"


@dataclass(frozen=True)
class Comparison:
    """A row of `moodle_marks`, without its key."""

    state: str
    status: str | None
    moodle_user_id: int | None = None
    moodle_status_id: int | None = None
    moodle_status: str | None = None
    sending_status_id: int | None = None
    remark: str | None = None
    obstacle: str | None = None

    @property
    def is_unconfirmed(self) -> bool:
        return self.state == MarkState.SENDING and not self.obstacle

    @property
    def write(self) -> tuple[int, int] | None:
        """The user and the status to write to Moodle, if any."""
        user_id, status_id = self.moodle_user_id, self.sending_status_id
        return (user_id, status_id) if user_id and status_id and not self.obstacle else None

    def may_replace(self, status_id: int | None) -> bool:
        """Whether this status in Moodle came from Tallycam, or a user has said that it may be replaced."""
        if status_id is not None and status_id == self.sending_status_id:
            return True
        # A mark that was taken back here is remembered only while Moodle still holds what was sent.
        is_ours = self.state in (MarkState.AGREED, MarkState.SENDING) or self.status is None
        return is_ours and status_id == self.moodle_status_id


@dataclass(frozen=True)
class RemoteMark:
    """What one user has in a session."""

    user_id: int
    status_id: int | None = None
    description: str | None = None
    remark: str | None = None


def compare_mark(
    status: str | None, wanted_id: int | None, remote: RemoteMark | None, before: Comparison | None
) -> Comparison | None:
    """Return the new comparison, or None if there is nothing to remember.

    `status` is the final mark here, and `wanted_id` its status in Moodle. `remote` is None if the person is not known
    there.
    """
    if remote is None:
        return _hold(status, before, Obstacle.NO_USER) if status else None
    if before and before.moodle_user_id != remote.user_id:
        before = None
    seen = Comparison(MarkState.AGREED, status, remote.user_id, remote.status_id)
    # Tallycam writes no remarks, so each was made in Moodle, about the mark that stands beside it.
    accepted_remark = before.remark if before and before.state != MarkState.CONFLICT else None
    if wanted_id is not None and wanted_id == remote.status_id:
        return replace(seen, remark=accepted_remark)
    left_different = replace(seen, state=MarkState.LEFT_DIFFERENT, remark=accepted_remark)
    if before == left_different:
        return before
    may_replace = before.may_replace(remote.status_id) if before else remote.status_id is None
    conflict = replace(seen, state=MarkState.CONFLICT, moodle_status=remote.description, remark=remote.remark)
    if status is None:
        return conflict if may_replace and remote.status_id is not None else None
    if wanted_id is None and (may_replace or before is None):
        return _hold(status, before, Obstacle.NO_STATUS)
    if not may_replace or remote.remark not in (None, accepted_remark):
        return conflict
    return replace(seen, state=MarkState.SENDING, sending_status_id=wanted_id, remark=accepted_remark)


def _hold(status: str, before: Comparison | None, obstacle: Obstacle) -> Comparison:
    """A mark that reached Moodle earlier is not reported, even if its student or its status has since gone."""
    if before and before.status == status and before.state != MarkState.SENDING and not before.obstacle:
        return before
    return replace(before or Comparison(MarkState.SENDING, None), status=status, obstacle=obstacle)
