"""The steps of docs/tutorials/first-roll-call.md."""

from playwright.sync_api import expect

from tests.support.tutorials.reader import make_first_account


def take_first_roll(reader):
    """Returns the file for Moodle."""
    page = reader.page
    make_first_account(reader)
    reader.picture("roll-call-first-steps", page.get_by_role("banner"), page.locator("#first-steps"))
    reader.press("Samples and their files")
    roster, portraits, photo = map(reader.download, ("Roster", "Portraits", "Room photo"))
    _import_roster(reader, roster)
    _enrol_portraits(reader, portraits)
    _take_roll(reader, photo)
    _excuse_absence(reader, "Robin Sample")
    reader.press("Export")
    reader.picture("roll-call-export", page.get_by_role("dialog"))
    return reader.download("Moodle")


def _import_roster(reader, roster):
    reader.press("Today")
    reader.press("Import a roster")
    reader.type("Course", "BIO101")
    reader.choose_file("CSV, Excel, ODS or OneRoster zip", roster)
    expect(reader.page.locator("#preview")).to_contain_text("10 New people")
    reader.picture("roll-call-roster", reader.page.locator("#roster"), reader.page.locator("#preview"))
    reader.press("Import")


def _enrol_portraits(reader, portraits):
    reader.press("Next: enrol portraits")
    reader.type("How was consent given?", "Not needed for drawn faces")
    reader.choose_file("Choose photos", portraits)
    reader.picture("roll-call-portraits", reader.find_card("Enrolled 10 people"), reader.find_card("2. From files"))


def _take_roll(reader, photo):
    page = reader.page
    reader.press("Next: take the roll")
    reader.choose_file("Take the roll now", photo)
    expect(page.locator("#tallies")).to_have_text("8 present 2 absent")
    expect(page.locator(".face.present")).to_have_count(8)
    reader.picture("roll-call-photo", page.locator(".top"), page.locator(".picture"))


def _excuse_absence(reader, name):
    reader.press("Excused", within=reader.page.locator("#sheet li", has_text=name))
    expect(reader.page.locator("#tallies")).to_have_text("8 present 1 excused 1 absent")
    reader.picture("roll-call-sheet", reader.page.locator("#sheet"))
