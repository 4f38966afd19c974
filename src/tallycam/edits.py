"""Refusing a save that would overwrite what someone else has changed since it was read."""

from collections.abc import Mapping

from tallycam.errors import TallycamError

ExpectedFields = Mapping[str, object] | None
"""Fields as the caller read them."""


class EditConflictError(TallycamError):
    """Someone else has changed a field since the caller read it."""


def check_unchanged(subject: object, expected: ExpectedFields, current: Mapping[str, object]) -> None:
    """Call it under the lock of the save. Only the fields in `current` are compared, as a form shows them."""
    unequal = {name: old for name, old in (expected or {}).items() if current.get(name, old) != old}
    pairs = {name: (_as_form_text(old), _as_form_text(current[name])) for name, old in unequal.items()}
    if steps := [describe_change(name, old, new) for name, (old, new) in pairs.items() if old != new]:
        raise EditConflictError(
            f"Nothing was saved, because someone else has just changed {subject}: {'; '.join(steps)}."
        )


def describe_change(column: str, old: object, new: object) -> str:
    return f"{'id' if column == 'code' else column.replace('_', ' ')}: {f'{old} -> ' if old else ''}{new or 'none'}"


def _as_form_text(value: object) -> str:
    if isinstance(value, list | tuple):  # A form splits a list at every comma, even one inside an item.
        return ", ".join(part.strip() for item in value for part in str(item).split(","))
    return "" if value is None else str(value).strip()
