"""A student's links, sessions, queries and check-ins, for the copy of everything that is held about them."""

from sqlalchemy import Connection, select

from tallycam.output.report import ReportTable
from tallycam.store.student_tables import code_check_ins, mark_queries, student_tokens
from tallycam.store.tables import courses, lessons


def read_student_tables(db: Connection, person_id: int) -> dict[str, ReportTable]:
    """Hashes are left out, and so are tables without rows."""
    tokens = select(*student_tokens.c["kind", "sent_to", "made_at", "expires_at"]).filter_by(person_id=person_id)
    queries = select(
        courses.c.code,
        lessons.c.day,
        *mark_queries.c["status", "text", "asked_at", "answer", "new_status", "answered_by", "answered_at"],
    ).select_from(mark_queries.join(lessons).join(courses))
    check_ins = select(*code_check_ins.c["roll_call_id", "at", "refused", "new_device", "shared_device"])
    tables = {
        "Links and sign-ins": ReportTable(
            ("Kind", "Sent to", "Made (UTC)", "Expires (UTC)"), db.execute(tokens.order_by("made_at")).all()
        ),
        "Queries": ReportTable(
            ("Course", "Day", "Mark", "Query", "Asked (UTC)", "Answer", "New mark", "Answered by", "Answered (UTC)"),
            db.execute(queries.where(mark_queries.c.person_id == person_id).order_by(mark_queries.c.id)).all(),
        ),
        "Check-ins by code": ReportTable(
            ("Roll call", "At (UTC)", "Refused", "New device", "Shared device"),
            db.execute(check_ins.filter_by(person_id=person_id).order_by("id")).all(),
        ),
    }
    return {name: table for name, table in tables.items() if table.rows}
