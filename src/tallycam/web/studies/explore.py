"""Reading a study's stored view a page at a time. It needs no tracks, so results stay readable without them."""

import bisect
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.errors import NotFoundError, file_errors
from tallycam.traffic.events.event import EventChange
from tallycam.traffic.flags import Flag

Json = dict[str, Any]
EVENTS_PER_PAGE, STRIP_ROWS_PER_PAGE = 25, 4


class EventChoice(BaseModel):
    """`place` is a strip's number, "junction" or "unmatched". The two legs narrow the junction to one movement."""

    place: int | Literal["junction", "unmatched"] = 0
    from_leg: str = ""
    to_leg: str = ""
    kind: str = ""
    period: int | None = Field(None, ge=0)
    page: int = Field(0, ge=0)


class StoredView:
    def __init__(self, view: Json, base: Json) -> None:
        """`base` holds the events as they were counted, and `view` those that corrections have changed."""
        changed = {event["id"]: event for event in view.get("changed_events", ())}
        self.events: list[Json] = [changed.pop(event["id"], event) for event in base["events"]]
        if changed:
            self.events = sorted([*self.events, *changed.values()], key=_time_s)
        self._strips: list[Json] = base["strips"]
        self._periods: list[Json] = view["periods"]
        self._directions = view["directions"]
        self._excluded = [
            {tuple(place) for flag, place in period.get("raised", ()) if flag == Flag.EXCLUDED}
            for period in self._periods
        ]
        self._summary = {name: value for name, value in view.items() if name not in ("events", "changed_events")}

    def summarise(self, with_events: bool) -> Json:
        if with_events:
            return self._summary | {"events": self.events, "strips": self._strips}
        counted = [event for event in self.events if self._is_counted(event)]
        return self._summary | {
            "strips": [{"kind": strip["kind"], "name": strip["name"]} for strip in self._strips],
            "kinds": sorted({event["class"] for event in self.events}),
            "crossings": sum(bool(event["line"]) for event in counted),
            "unmatched": sum(map(_is_unmatched, counted)),
        }

    def list_events(self, choice: EventChoice) -> Json:
        """Return a page of the chosen events, and their number in each period for each direction or approach."""
        events, series = list(self._select(choice)), defaultdict[str, list[int]](lambda: [0] * len(self._periods))
        for event in filter(self._is_counted, events):
            series[self._series_name(event, choice)][event["period"]] += 1
        if choice.period is not None:
            events = [event for event in events if event["period"] == choice.period]
        page = events[choice.page * EVENTS_PER_PAGE :][:EVENTS_PER_PAGE]
        page = [event | {"is_excluded": self._is_excluded(event)} for event in page]
        return {"total": len(events), "page_size": EVENTS_PER_PAGE, "events": page, "series": sorted(series.items())}

    def list_strip_rows(self, number: int, period: int | None, page: int) -> Json:
        """Return a few minutes of a strip, each with its events."""
        strip = self._find_strip(number)
        rows = [row | {"number": index} for index, row in enumerate(strip["rows"])]
        longest_s = max((row["length_s"] for row in rows), default=1)
        if period is not None and period < len(self._periods):
            start_s, end_s = self._periods[period]["start_s"], self._periods[period]["end_s"]
            rows = [row for row in rows if row["start_s"] < end_s and row["start_s"] + row["length_s"] > start_s]
        shown = rows[page * STRIP_ROWS_PER_PAGE :][:STRIP_ROWS_PER_PAGE]
        for row in shown:
            events = self.events_between(row["start_s"], row["start_s"] + row["length_s"])
            row["events"] = [event for event in events if _is_on_strip(strip, event)]
        return {"total": len(rows), "page_size": STRIP_ROWS_PER_PAGE, "rows": shown, "longest_s": longest_s}

    def events_between(self, start_s: float, end_s: float) -> list[Json]:
        first = bisect.bisect_left(self.events, start_s, key=_time_s)
        return self.events[first : bisect.bisect(self.events, end_s, key=_time_s)]

    def _find_strip(self, number: int) -> Json:
        if number not in range(len(self._strips)):
            raise NotFoundError("The study has no such line or leg.")
        return self._strips[number]

    def _select(self, choice: EventChoice) -> Iterator[Json]:
        events = (event for event in self.events if not choice.kind or event["class"] == choice.kind)
        if isinstance(choice.place, int):
            strip = self._find_strip(choice.place)
            return (event for event in events if _is_on_strip(strip, event))
        if choice.place == "unmatched":
            return filter(_is_unmatched, events)
        legs = choice.from_leg, choice.to_leg
        movements = (event for event in events if event["from"] and event["to"])
        return (event for event in movements if not any(legs) or (event["from"], event["to"]) == legs)

    def _series_name(self, event: Json, choice: EventChoice) -> str:
        if line := event["line"]:
            return f"{line}, {self._directions[line][event['direction'] == 'backward']}"
        return (
            f"from {event['from']}" if choice.place == "junction" else f"{event['from'] or '?'} to {event['to'] or '?'}"
        )

    def _is_excluded(self, event: Json) -> bool:
        places = self._excluded[event["period"]]
        return bool(places) and not places.isdisjoint(
            [("", ""), (event["line"], ""), ("", event["from"]), ("", event["to"])]
        )

    def _is_counted(self, event: Json) -> bool:
        return event["correction"] != EventChange.REMOVED and not self._is_excluded(event)


def read_view(study: SiteStudy) -> StoredView:
    with file_errors(study.view_path, "read"):
        return _read_view(study.view_path, study.view_events_path, _stamp(study.view_path))


@lru_cache(maxsize=2)
def _read_view(path: Path, events_path: Path, _stamp_then: object) -> StoredView:
    view = json.loads(path.read_bytes())
    # The release kept the events in the view itself.
    return StoredView(view, view if "events" in view else _read_base(events_path, _stamp(events_path)))


@lru_cache(maxsize=2)
def _read_base(path: Path, _stamp_then: object) -> Json:
    return dict(json.loads(path.read_bytes()))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _time_s(event: Json) -> float:
    return float(event["time_s"])


def _is_unmatched(event: Json) -> bool:
    return not event["line"] and not (event["from"] and event["to"])


def _is_on_strip(strip: Json, event: Json) -> bool:
    if strip["kind"] == "line":
        return bool(event["line"] == strip["name"])
    return not event["line"] and (event["from"] or event["to"]) == strip["name"]
