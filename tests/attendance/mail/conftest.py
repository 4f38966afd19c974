import pytest

import tallycam
from tests.support.smtp import smtp_server


@pytest.fixture
def inbox(register, days_pass, tmp_path):
    """Mail was switched on ten days ago. Course C has a and b, who have addresses, and c, who has none."""
    roster = "id,name,email\na,Ada Abara,a@school.example\nb,Bo Berg,b@school.example\nc,Cy Cole,\n"
    tallycam.import_roster(register.file(roster), course="C")
    with smtp_server(tmp_path) as inbox:
        days_pass(-10)
        tallycam.set_up_mail("127.0.0.1", "Register <register@school.example>", port=inbox.port, security="none")
        days_pass(0)
        yield inbox
