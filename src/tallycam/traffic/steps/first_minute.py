"""The early check of a long count, which shows a badly placed line before hours of tracking are spent."""

from tallycam.progress import Notify
from tallycam.traffic.steps.count_tracks import count_scene
from tallycam.traffic.steps.merge import merge_tracks
from tallycam.traffic.steps.plan import CountPlan


def report_first_minute(plan: CountPlan, notify: Notify) -> bool:
    """Give `notify` the flags of the first minute. Return False, and report nothing, if it is not tracked yet."""
    first_minute = plan.first_cache.first_segment()
    if first_minute is None:
        return False
    findings = count_scene(plan, merge_tracks(plan, {first_minute.video.path: first_minute})).findings
    notify(f"Checked the first minute: {'see below' if findings else 'nothing casts doubt on it'}.")
    for finding in findings:
        notify(f"  {finding.describe()}")
    return True
