"""What a later import must know: Canvas's ids, who was dropped, and how a lesson's time was given."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("people", sa.Column("canvas_id", sa.Text))
    op.create_index("ix_people_canvas_id", "people", ["canvas_id"])
    op.add_column("memberships", sa.Column("dropped", sa.Boolean))
    op.add_column("lessons", sa.Column("campus_id", sa.Integer))
    op.add_column("lessons", sa.Column("local_time", sa.Boolean))
    op.add_column("lessons", sa.Column("edited", sa.Boolean))
    op.execute(
        "UPDATE memberships SET dropped = true WHERE last_day IS NOT NULL AND (course_id, person_id) IN "
        "(SELECT course_id, person_id FROM log WHERE action = 'membership' AND detail LIKE 'dropped;%')"
    )
    # A repeating event's original start was kept in UTC if it had a zone, and as written if it had none.
    op.execute("UPDATE lessons SET local_time = false WHERE occurrence LIKE '%+00:00'")
    op.execute(
        "UPDATE lessons SET local_time = true "
        "WHERE series = '' OR series LIKE 'weekly %' OR (occurrence LIKE '%T%' AND length(occurrence) = 19)"
    )
