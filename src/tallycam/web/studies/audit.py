"""The audit's work in a worker process. While a period is uncounted, nothing of the automatic count leaves it."""

from pathlib import Path
from typing import Any

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.traffic.audit import wording
from tallycam.traffic.audit.draw import list_places
from tallycam.traffic.audit.estimate import AuditState
from tallycam.traffic.audit.extension import find_least_extension, suggest_extension
from tallycam.traffic.audit.flows import list_flows, list_left_out_flows
from tallycam.traffic.audit.record import AuditPeriod, AuditRecord
from tallycam.traffic.auditing import Audit
from tallycam.traffic.results.count import VideoCount


def open_audit(study: SiteStudy, by: str = "") -> Audit:
    return Audit(study.results_folder, by=by, site=study.site_folder, stored_only=True, export_each=False)


def change_audit(study: SiteStudy, by: str, action: str, fields: dict[str, Any]) -> None:
    getattr(open_audit(study, by), action)(**fields)


def write_blank_sheet(study: SiteStudy, out: Path) -> None:
    open_audit(study).blank_sheet().write(out)


def describe_audit(study: SiteStudy) -> dict[str, Any]:
    count = open_audit(study).read_count()
    view: dict[str, Any] = {"places": list_places(count), "state": None, "periods": [], "result": None}
    view["can_be_replaced"] = False
    if not ((record := count.audit_record) and (result := count.audit)):
        return view
    view |= {"state": result.state, "sample": record.id, "tolerance": record.tolerance}
    if result.state is not AuditState.OUTDATED:
        view |= {
            "classes": record.class_names,
            "flows": [vars(flow) for flow in list_flows(count, record.gates)],
            "periods": [_describe_period(count, record, period) for period in record.periods],
        }
    if result.state is not AuditState.COUNTING:
        view |= {
            "result": result.as_json(),
            "findings": list(wording.describe_findings(result)),
            "cautions": list(wording.describe_cautions(result)),
            "method": wording.describe_method(result),
            "table": {"header": wording.HEADER, "rows": wording.list_rows_as_text(result)},
            "extension": suggest_extension(result),
            "least_extension": find_least_extension(result),
            "can_be_replaced": result.can_be_replaced,
        }
    return view


def _describe_period(count: VideoCount, record: AuditRecord, period: AuditPeriod) -> dict[str, Any]:
    return {
        "number": period.number,
        "start": count.footage.timeline.format_time(period.start_s),
        "played_s": period.played_s,
        "counted_by": period.manual_counts[-1].by if period.manual_counts else None,
        "left_out": sorted(list_left_out_flows(record, (period.start_s, period.end_s))),
        "draft": [{"flow": tally.flow, "kind": tally.class_name, "time_s": tally.time_s} for tally in period.draft],
        "watched_s": period.watched_s,
    }
