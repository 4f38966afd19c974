"""What importing a roster does or would do, and why it may stop to ask."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tallycam.attendance.import_preview import preview_digest
from tallycam.attendance.rosters.student_status import StatusQuestion
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import format_with_name, short_list


@dataclass
class RosterChanges:
    """Each membership is a course's code and a person's id."""

    added: dict[str, list[str]] = field(default_factory=dict)  # "people", "courses", "campuses" and any "groups"
    changed: list[tuple[str, str]] = field(default_factory=list)  # an id or a code, and how
    joined: list[tuple[str, str]] = field(default_factory=list)
    dropped: list[tuple[str, str]] = field(default_factory=list)
    kept: list[tuple[str, str]] = field(default_factory=list)  # on the course, though not in the file
    freed_ids: list[str] = field(default_factory=list)  # the former ids of people whose id changes
    notices: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict, compare=False)  # of the people above, by id
    skipped: list[SkippedRow] = field(default_factory=list, compare=False)
    questions: list[StatusQuestion] = field(default_factory=list)  # Only a dry run leaves any unanswered.
    preview: str = field(default="", compare=False)  # Give a dry run's as `expect`, to apply just what it showed.

    def person(self, code: str) -> str:
        return format_with_name(code, self.names.get(code))

    def seats(self, memberships: Iterable[tuple[str, str]], preposition: str) -> list[str]:
        return [f"{self.person(person)} {preposition} {course}" for course, person in memberships]

    def digest(self, contents: Iterable[bytes]) -> str:
        """A digest of the files and their changes. Dropping or keeping unlisted members gives the same one."""
        changes = [self.added, sorted(self.changed), self.joined, sorted(self.dropped + self.kept)]
        return preview_digest(changes, contents)


class RosterNeedsAnswerError(TallycamError):
    """The import needs an answer first. `changes` is what it would have done."""

    def __init__(self, changes: RosterChanges) -> None:
        super().__init__(changes)
        self.changes = changes


class WouldDropError(RosterNeedsAnswerError):
    """The import would take people off their courses, and nobody has said that it may."""

    @property
    def message(self) -> str:
        return Message(
            "Nothing was imported, because this would drop "
            f"{short_list(self.changes.seats(self.changes.dropped, 'from'))}.",
            Hint(
                cli="Add --yes to drop them (their marks stay), or --keep to leave them on.",
                web="Say whether to drop them.",
                python="Pass `drop=True` to drop them (their marks stay), or `drop=False` to leave them on.",
            ),
        )


class UnknownStatusError(RosterNeedsAnswerError):
    """Some rows have a role or a status that may or may not be a current student's."""

    @property
    def message(self) -> str:
        return Message("Nothing was imported. ", describe_questions(self.changes.questions))


def describe_questions(questions: Iterable[StatusQuestion]) -> str:
    words = (
        f"the {question.column} {question.value[:80]!r} ({short_list(question.people, 3)})" for question in questions
    )
    return Message(
        f"It is not known whether these are current students: {short_list(words, 20)}.",
        Hint(
            cli="Answer for each with --include WORD or --exclude WORD.",
            web="Say for each whether to include it.",
            python="Answer for each with `include` or `exclude` in `reading`.",
        ),
    )
