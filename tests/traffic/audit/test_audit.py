"""An audit of a real count of the drawn street, by Python and by the command line."""

import csv
import json
import shutil
import zipfile
from collections import Counter

import pytest

import tallycam
from tallycam.errors import TallycamError
from tallycam.traffic.audit.record import Tally, read_record
from tests.support.roads import around_minutes, street_clip

pytestmark = pytest.mark.slow
LINE = "Road=180,180,460,180"


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """Three short recordings, each of which has two periods."""
    folder = tmp_path_factory.mktemp("audit")
    video = street_clip(folder / "road.mp4", retime=around_minutes(3))
    tallycam.count(video, [LINE], detector="motion", whole=True, site=folder / "site", study=folder / "study")
    return folder


class AuditedStudy:
    def __init__(self, source, folder):
        self.video, self.folder, self.site = source / "road.mp4", folder / "study", folder / "site"
        for name in ("study", "site"):
            shutil.copytree(source / name, folder / name)
        self.audit = tallycam.Audit(self.folder, by="Auditor", site=self.site, export_each=False)
        self.corrections = tallycam.Corrections(self.folder, site=self.site)

    def count(self, line=LINE):
        return tallycam.count(self.video, [line], detector="motion", whole=True, site=self.site, study=self.folder)

    @property
    def periods(self):
        return read_record(self.folder).periods

    def count_by_hand(self, missed_in=(), numbers=None):
        """Agree with the count, but see one more vehicle in the periods named."""
        for period in self.periods:
            if numbers is None or period.number in numbers:
                extra = [Tally("1:forward", "vehicle", period.start_s + 0.01)] * (period.number in missed_in)
                result = self.audit.finish_period(period.number, [*period.counted_when_drawn, *extra])
        return result


@pytest.fixture
def study(counted, tmp_path):
    return AuditedStudy(counted, tmp_path)


def test_from_the_command_line_to_every_file(study, command, tmp_path):
    def audit(*arguments):
        return command("audit", arguments[0], study.folder, *arguments[1:], "--site", study.site)

    audit("draw", "--periods", "100", "--tolerance", "20%")
    audit("sheet", "--out", path := tmp_path / "counts.csv")
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert {row["vehicle"] for row in rows} == {""}
    seen = Counter(
        (str(period.number), tally.flow.partition(":")[2])
        for period in study.periods
        for tally in period.counted_when_drawn
        if period.start_s <= tally.time_s < period.end_s
    )
    volume = seen.total()
    seen["1", "forward"] += 2
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"vehicle": seen[row["Period"], row["Direction or exit"]]} for row in rows)
    for _ in range(2):
        audit("import", path)
    result = study.count().as_json()["audit"]
    json.dumps(result)
    total = result["total"]
    assert volume > 8 and (total["manual"], total["automatic"], total["errors"]) == (volume + 2, volume, 2)
    assert (result["state"], total["verdict"], result["recounted_periods"]) == ("finished", "met", 0)
    sentence = f"The error in volume is {2 / (volume + 2):.1%}"
    assert sentence in (study.folder / "report.html").read_text()
    with zipfile.ZipFile(study.folder / "study.xlsx") as book:
        assert any(sentence.encode() in book.read(name) for name in book.namelist())


def test_a_sample_cannot_be_redrawn_unnoticed(study):
    study.audit.draw(3)
    first = [period.start_s for period in study.periods]
    error = study.count_by_hand(missed_in=[1]).total.error
    with pytest.raises(TallycamError, match="has a sample already"):
        study.audit.draw(3)
    study.audit.extend(1)
    assert [period.start_s for period in study.periods][:3] == first
    (study.folder / "audit.json").unlink()
    (earlier,) = study.audit.draw(2).earlier
    assert (earlier.drawn, earlier.counted, earlier.error) == (4, 3, error) and error > 0
    assert set(first).isdisjoint(period.start_s for period in study.periods)


def test_a_skipped_period_holds_back_the_later_ones_and_the_verdict(study):
    study.audit.draw(100, tolerance=0.9)
    result = study.count_by_hand(numbers=[1, 2, 4, 5, 6])
    assert (result.state, len(result.periods), result.total.verdict) == ("counting", 2, "undecided")


def test_later_corrections_can_only_worsen_the_figure(study):
    spare, later = (event.id for event in study.audit.read_count().events[:2])
    study.corrections.remove(spare)
    study.audit.draw(100)
    assert study.count_by_hand().total.errors == 0
    period = max(study.periods, key=lambda period: period.end_s - period.start_s)
    assert study.count_by_hand(missed_in=[period.number], numbers=[period.number]).total.errors == 1
    result = study.corrections.add(period.start_s + 0.01, "vehicle", direction="forward").audit
    assert (result.total.errors, result.recounted_periods, result.error_of_first_counts > 0) == (1, 1, True)
    assert result.changed_periods >= 1
    study.corrections.undo(2)
    assert study.corrections.remove(later).audit.total.errors == 2


def test_a_moved_line_is_noticed_and_a_renamed_or_reversed_one_is_not(study):
    study.audit.draw(100)
    study.count_by_hand()
    assert study.count("Street=460,180,180,180").audit.total.errors == 0
    moved = study.count("Street=180,190,460,190").audit
    assert (moved.state, moved.total, moved.changes) == ("outdated", None, ["The line Street was moved."])
    assert "no longer applies" in (study.folder / "report.html").read_text()
    with pytest.raises(TallycamError, match="no longer applies"):
        study.audit.extend(1)
    assert len(study.audit.draw(2).earlier) == 1


def test_a_time_cannot_be_hidden_from_the_sample_and_then_used(study):
    tallycam.count(study.video, [LINE], detector="motion", site=study.site, study=study.folder, interval="1m")
    study.corrections.exclude(61)
    study.audit.draw(100)
    assert not any(60 < (period.start_s + period.end_s) / 2 < 120 for period in study.periods)
    assert study.corrections.undo(1).audit.state == "outdated"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Name,vehicle\n1,2", "no column called Period"),
        ("Period,Direction,vehicle\n1,forward,", "holds no counts"),
        ("Period,Direction,vehicle\n99,forward,2", "line 2: the period must be"),
        ("Period,Direction,vehicle\n1,forward,1\n1,up,2", "line 3: .* not exactly one"),
        ("Period,Direction,vehicle\n1,forward,-2", "not a whole number"),
        ("Period,Direction,vehicle\n1,forward,2.5", "not a whole number"),
        ("Period,Direction,vehicle\n1,forward,2\n1,forward,2", "an earlier line"),
        ("Period,Direction,vehicle,tram\n1,forward,2,1", "'tram' is none of"),
        ("Period,Direction,Class,Count\n1,forward,tram,1", "'tram' is none of"),
        ("Period,Direction,vehicle,Sample\n1,forward,2,Sabc", "another sample"),
    ],
)
def test_a_wrong_sheet_stores_nothing(study, tmp_path, text, reason):
    study.audit.draw(3)
    (path := tmp_path / "counts.csv").write_text(text)
    with pytest.raises(TallycamError, match=reason):
        study.audit.import_counts(path)
    assert not any(period.manual_counts for period in study.periods)
