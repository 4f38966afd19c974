"""Nobody is written to about a lesson that leave or a closure covers."""

from datetime import UTC, datetime, timedelta

import pytest

import tallycam
from tallycam.admin import accounts
from tallycam.attendance.marks.leave import take_back_leave
from tallycam.attendance.schedule.closures import close_campus
from tallycam.attendance.schedule.lessons import add_lesson

pytestmark = pytest.mark.slow
EARLIER, DAY = (f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}" for days in (3, 2))


def test_an_absence_is_told_only_once_its_leave_is_taken_back(register, inbox):
    tallycam.give_leave("a", DAY, DAY)
    register.call(f"{DAY}T09:00", present="c")
    tallycam.send_mail()
    tallycam.give_leave("b", DAY, DAY, reason="Chickenpox")  # The message to b is already queued.
    assert tallycam.send_mail(immediately=True).sent == 0
    take_back_leave(2)
    tallycam.send_mail(immediately=True)
    assert inbox.recipients == ["b@school.example"] and "Chickenpox" not in inbox.messages[0].get_content()


@pytest.mark.parametrize(("on_leave", "is_closed", "sent"), [("ab", False, 1), ("abc", False, 0), ("a", True, 0)])
def test_a_teacher_is_reminded_only_if_someone_was_due_to_come(register, inbox, on_leave, is_closed, sent):
    accounts.add_account("pat@school.example", "teacher", ["C"])
    register.call(f"{EARLIER}T09:00", present="abc")
    add_lesson("C", f"{DAY}T09:00")
    tallycam.give_leave(list(on_leave), DAY, DAY)
    if is_closed:
        close_campus(None, DAY)
    assert tallycam.send_mail(immediately=True).sent == sent
