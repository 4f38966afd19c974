"""Messages are written for the command line. Here they lose the server's paths, and speak of buttons."""

import re
from collections.abc import Iterable
from pathlib import Path

from tallycam.store.site import Site

_FOR_THE_BROWSER = (
    (r"For twins, add --twins", "For twins, tick “Twins”"),
    (r"add --cleared", "tick “I have cleared them” when you export the term"),
    (r" \(see `review list`\)", ""),
    (r"add --replace", "tick “Replace earlier photos”"),
    (r"Run `tallycam enroll` first", "Import a roster and enrol some portraits first"),
    (r"; `roster import` or `enroll --course` makes one", ""),
    (r"; `campus set` makes one", ""),
    (r"record that with `(tallycam )?consent give[^`]*`", "record that on their page"),
    (r"add --anyway", "send `anyway`"),
    (r"use `person merge`", "merge the two"),
    (r"`roll-call undo` takes one back", "It can be undone under Roll calls"),
    (r"; see `tallycam review list`", ""),
    (r"first run `tallycam lesson restore[^`]*`", "restore it first"),
    (r"run `tallycam person by-hand[^`]*`", "give a reason to mark them by hand"),
    (r" (`roster show`|`review photo`|`tallycam roll-call list`) (gives|shows) [^.]*\.", ""),
    (r"Add --at with that time, or --at now", "Give the time, or take the roll from the lesson's page"),
    (r"Add --yes to drop them \(their marks stay\), or --keep to leave them on", "Say whether to drop them"),
    (r"To erase those marks for good, add --with-marks \d+", "That has changed since this page was shown. Reload it"),
    (r"; `tallycam timetable list` gives their numbers", " any more. Reload the page"),
    (r"add --fill-down", "tick that under Options"),
    (r"Answer for each with --include WORD or --exclude WORD", "Say for each whether to include it"),
    (r"Add --correct to replace them, or --keep to have both", "Say whether to replace them"),
    (r"add --column course=", "write “course=” in the field “Column” under Options"),
    (r"Or accept a weaker method: --detector (\S+?)( or .*)?\.$", r"Or choose the weaker detector \1."),
    (r"count with --no-follow", "untick “Lines follow the road” and count again"),
    (r"count with --follow", "tick “Lines follow the road” and count again"),
    (r"with --start\b|to `count` with --fps RATE", "under “Videos”, in “Times”"),
    (r"[Cc]ount again (with --study|into this study)", "choose “Save and count”"),
    (r"(?<!\S)--at\b", "the time field"),
    (r"(?<!\S)--(day-first|month-first)( or --month-first)?\b", "“Dates” under Options"),
    (
        r"(?<!\S)--(column|sheet|encoding|course|match|campus|from|to)\b",
        lambda found: f"the field “{found[1].capitalize()}”",
    ),
)


def for_browser(message: object, site: Site | Path) -> str:
    folder = re.escape(str(site if isinstance(site, Path) else site.folder))
    text = re.sub(rf"{folder}[/\\](\.scratch[/\\][^/\\]+|studies[/\\]\d+([/\\]videos)?)[/\\]", "", str(message))
    text = re.sub(folder, "the site", text)
    for pattern, words in _FOR_THE_BROWSER:
        text = re.sub(pattern, words, text)
    return text


def all_for_browser(messages: Iterable[object], site: Site | Path) -> list[str]:
    return [for_browser(message, site) for message in messages]
