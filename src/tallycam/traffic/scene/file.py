"""Reading a scene from TOML. Each error names the key that is wrong."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.messages import Hint, Message, Term
from tallycam.traffic.scene.details import DETAIL_KEYS, DetailError, SurveyDetails, parse_details
from tallycam.traffic.scene.homography import Homography
from tallycam.traffic.scene.polyline import touches_itself
from tallycam.traffic.scene.scene import (
    CLASS_NAMES,
    COMPASS,
    MAX_LINE_POINTS,
    TURN_NAMES,
    Leg,
    Line,
    Scene,
    SceneArea,
    parse_class_name,
)

MAX_BYTES = 2**20
MAX_ITEMS = 200
_MAX_TEXT, _MAX_NUMBER = 1000, 10**9
# The time that tomllib takes grows with the square of a key's parts, and no key of ours has more than three.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_COMPASS_WORDS = {"NORTH": "N", "SOUTH": "S", "EAST": "E", "WEST": "W", "-": "", " ": ""}
_KEYS = ("name", "intersection", "zone", "reference", "lines", "lanes", "zones", "legs", "ground", "classes", "survey")
_FIELD_NAMES = {".forward": "“With the arrow”", ".backward": "“Against it”", ".compass": "“Its side”"}  # as on the page
_ITEM_NAMES = {"lines": "Line", "lanes": "Lane", "zones": "Zone", "legs": "Leg", "ground": "Ground point"}


def read_scene_text(path: Path) -> str:
    with file_errors(path, "read"):
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, "is larger than 1 MiB, so it is not a scene file")
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise FileError(path, "is not UTF-8 text; save it as UTF-8") from None


def build_scene(text: str | None, path: str | None, lines: Iterable[str]) -> Scene:
    """Join the scene in a file's `text`, if there is one, and further `lines` as `Line.parse` reads them."""
    scene = Scene() if text is None else parse_scene(text, Path(str(path)))
    return replace(scene, lines=(*scene.lines, *map(Line.parse, lines)))


def parse_scene(text: str, path: Path) -> Scene:
    if _DEEP_KEY.search(text):
        raise FileError(path, "has a key of more than 32 parts, so it is not a scene file")
    try:
        top = _SceneTable(path, "", tomllib.loads(text), _KEYS)
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not valid TOML: {str(error)[:200]}") from None
    reference, intersection = top.text("reference", ""), top.values.get("intersection", 1)
    if type(intersection) is not int or not 1 <= intersection < _MAX_NUMBER:
        raise top.error("intersection", "must be a whole number from 1")
    scene = Scene(
        name=top.text("name", path.stem),
        lines=tuple(table.line() for table in top.named_tables("lines", "forward", "backward")),
        lanes=tuple(table.area() for table in top.named_tables("lanes")),
        zones=tuple(table.area() for table in top.named_tables("zones", "classes")),
        legs=_parse_legs(top),
        homography=_parse_ground(top),
        groups=_parse_groups(top),
        reference=path.parent / reference if reference else None,
        time_zone=top.text("zone", "") or None,
        intersection=intersection,
        details=_parse_survey(top),
    )
    if scene.is_empty and not (scene.homography or scene.groups or scene.lanes or "survey" in top.values):
        raise FileError(
            path,
            Message(
                "describes nothing to count",
                Hint(cli="Add [[lines]], [[legs]] or [[zones]]", web="Draw a line, a zone or a junction's legs"),
            ),
        )
    return scene


class _SceneTable:
    def __init__(self, path: Path, place: str, values: Any, keys: Sequence[str] | None) -> None:
        self._path, self._place = path, place
        if not isinstance(values, dict):
            raise FileError(path, Message(_term(place.rstrip(".")), ": must be a table"))
        self.values: dict[str, Any] = values
        for key in values:
            if keys is not None and key not in keys:
                similar_keys = get_close_matches(key[:40].lower(), keys, 1)
                raise self.error(
                    key, f"unknown key; {f'is it {similar_keys[0]}?' if similar_keys else 'use ' + ', '.join(keys)}"
                )

    def error(self, key: str, reason: str) -> FileError:
        return FileError(self._path, Message(_term(f"{self._place}{key[:80]}"), ": ", reason))

    def get(self, key: str) -> Any:
        if key not in self.values:
            raise self.error(key, "is missing")
        return self.values[key]

    def text(self, key: str, default: str | None = None) -> str:
        if default is not None and key not in self.values:
            return default
        value = self.get(key)
        text = str(value) if type(value) is int and abs(value) < _MAX_NUMBER else value
        if not (isinstance(text, str) and 0 < len(text.strip()) <= _MAX_TEXT and "\0" not in text):
            raise self.error(key, f"must be some text, in quotes, of up to {_MAX_TEXT} characters")
        return text.strip()

    def table(self, key: str, keys: Sequence[str] | None = None) -> "_SceneTable":
        return _SceneTable(self._path, f"{key}.", self.values.get(key, {}), keys)

    def tables(self, key: str, *keys: str) -> list["_SceneTable"]:
        items = self.values.get(key, [])
        if not isinstance(items, list) or len(items) > MAX_ITEMS:
            raise self.error(
                key,
                Message(
                    f"must be up to {MAX_ITEMS} ", Term(f"tables, each under [[{key}]] with double brackets", "entries")
                ),
            )
        return [_SceneTable(self._path, f"{key}[{number}].", item, keys) for number, item in enumerate(items, start=1)]

    def named_tables(self, key: str, *keys: str) -> Iterator["_SceneTable"]:
        names = set()
        for item in self.tables(key, "name", "points", *keys):
            if item.text("name") in names:
                raise item.error("name", f"{item.text('name')!r} is used twice")
            names.add(item.text("name"))
            yield item

    def pair(self, key: str) -> Floats:
        if not _is_pair(self.get(key)):
            raise self.error(key, "must be two numbers, as in [120, 45.5]")
        return np.array(self.get(key), float)

    def points(self, min_points: int, max_points: int) -> Floats:
        value = self.get("points")
        if not (isinstance(value, list) and min_points <= len(value) <= max_points and all(map(_is_pair, value))):
            raise self.error(
                "points",
                Message(
                    f"must be {min_points} or more points (up to {max_points})",
                    Term(", as in [[x, y], [x, y]]", ""),
                ),
            )
        return np.array(value, float)

    def class_names(self, key: str) -> tuple[str, ...]:
        value = self.get(key)
        if not (isinstance(value, list) and value and all(isinstance(class_name, str) for class_name in value)):
            raise self.error(key, f"must be a list of classes, each in quotes, such as: {', '.join(CLASS_NAMES)}")
        try:
            return tuple(map(parse_class_name, value))
        except TallycamError as error:
            raise self.error(key, error.message) from None

    def line(self) -> Line:
        points = self.points(2, MAX_LINE_POINTS)
        names = self.text("forward", "forward"), self.text("backward", "backward")
        if names[0] == names[1]:
            raise self.error("backward", Message("must differ from ", Term("forward", _FIELD_NAMES[".forward"])))
        name = self.text("name")
        try:
            line = Line.through(points, name, names)
        except TallycamError:
            raise self.error("points", f"must be {'two ' * (len(points) == 2)}different points") from None
        if touches_itself(points):
            raise self.error("points", "must not cross itself or double back")
        return line

    def banned_turns(self, leg_names: Sequence[str]) -> tuple[str, ...]:
        value = self.values.get("banned", [])
        known = {name.lower(): name for name in (*leg_names, *TURN_NAMES)} | {name: name for name in leg_names}
        names = (
            [known.get(str(name), known.get(str(name).lower())) for name in value] if type(value) is list else [None]
        )
        if None in names:
            raise self.error("banned", f"must be a list of turns ({', '.join(TURN_NAMES)}) or of legs' names")
        return tuple(filter(None, names))

    def area(self) -> SceneArea:
        points = self.points(3, MAX_ITEMS)
        if np.linalg.matrix_rank(points - points[0]) < 2:
            raise self.error("points", "must enclose an area")
        return SceneArea(self.text("name"), points, self.class_names("classes") if "classes" in self.values else ())


def _term(key_path: str) -> Term:
    """A page says "Line 2, points" for the key `lines[2].points`."""
    table, _, rest = key_path.partition("[")
    number, _, key = rest.partition("]")
    if table in _ITEM_NAMES and number:
        return Term(
            key_path,
            ", ".join(filter(None, [f"{_ITEM_NAMES[table]} {number}", _FIELD_NAMES.get(key, key.lstrip("."))])),
        )
    return Term(key_path, key_path.replace(".", ", ").capitalize())


def _is_pair(value: Any) -> bool:
    numbers = isinstance(value, list) and all(
        type(number) in (int, float) and abs(number) < _MAX_NUMBER for number in value
    )
    return numbers and len(value) == 2


def _parse_legs(top: _SceneTable) -> tuple[Leg, ...]:
    legs: list[Leg] = []
    items = list(top.named_tables("legs", "compass", "banned"))
    leg_names = [item.text("name") for item in items]
    for item in items:
        compass = item.text("compass").upper()
        for word, letter in _COMPASS_WORDS.items():
            compass = compass.replace(word, letter)
        if compass not in COMPASS:
            raise item.error("compass", f"must be the side of the junction that the leg is on: {', '.join(COMPASS)}")
        if any(leg.compass == compass for leg in legs):
            raise item.error("compass", f"{compass} is used twice; give each leg its own side")
        legs.append(Leg(item.line(), compass, item.banned_turns(leg_names)))
    if len(legs) == 1:
        raise top.error("legs", "a junction needs two legs or more")
    return tuple(legs)


def _parse_ground(top: _SceneTable) -> Homography | None:
    if "ground" not in top.values:
        return None
    pairs = np.array([(item.pair("pixel"), item.pair("metres")) for item in top.tables("ground", "pixel", "metres")])
    try:
        return Homography.fit(*np.ascontiguousarray(pairs.reshape(-1, 2, 2).swapaxes(0, 1)))
    except ValueError as error:
        raise top.error("ground", str(error)) from None


def _parse_survey(top: _SceneTable) -> SurveyDetails:
    survey = top.table("survey", DETAIL_KEYS)
    try:
        return SurveyDetails(**parse_details(survey.values))
    except DetailError as error:
        raise survey.error(error.key, error.reason) from None


def _parse_groups(top: _SceneTable) -> dict[str, str]:
    classes, groups = top.table("classes"), dict[str, str]()
    for group in classes.values:
        for class_name in classes.class_names(group):
            if groups.setdefault(class_name, group) != group:
                raise classes.error(group, f"{class_name} is already in {groups[class_name]}")
    return groups
