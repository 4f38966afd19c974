import pytest

from tallycam.attendance.enrolment.purposes import ConsentPurpose, parse_purpose_wording


@pytest.mark.parametrize(
    ("name", "stored", "purpose"),
    [
        (None, "Taking attendance by face recognition", ConsentPurpose.ATTENDANCE),
        ("Doors", "Opening doors by face recognition", ConsentPurpose.DOORS),
        ("both", "Taking attendance and opening doors by face recognition", ConsentPurpose.BOTH),
        ("Attendance at choir", "Attendance at choir", ConsentPurpose.ATTENDANCE),
    ],
)
def test_the_wordings_that_sites_have_stored_keep_their_meaning(name, stored, purpose):
    assert parse_purpose_wording(name) == parse_purpose_wording(stored) == stored
    assert ConsentPurpose.from_wording(stored) is purpose
