"""How many periods to add to a sample. Many small extensions would let an auditor stop at a favourable result."""

from tallycam.errors import TallycamError
from tallycam.traffic.audit.confidence import MIN_PERIODS
from tallycam.traffic.audit.draw import MAX_PERIODS
from tallycam.traffic.audit.estimate import AuditResult, AuditState

MIN_EXTENSION = 10


def suggest_extension(result: AuditResult) -> int | None:
    """Return how many periods to draw next, or None if more are not expected to settle anything."""
    return result.more_periods and min(max(result.more_periods, MIN_EXTENSION), MAX_PERIODS - result.drawn)


def find_least_step(drawn: int, advised: int | None) -> int:
    """The sample grows as advised, or else doubles."""
    return max(MIN_EXTENSION, min(drawn, advised or drawn))


def find_least_extension(result: AuditResult) -> int:
    """Any number will do until a verdict has been seen."""
    if result.state is not AuditState.FINISHED or result.drawn < MIN_PERIODS:
        return 1
    left = min(result.population, MAX_PERIODS) - result.drawn
    return max(1, min(find_least_step(result.drawn, result.more_periods), left))


def choose_extension(result: AuditResult, periods: int | None) -> int:
    """Check the number of `periods` that was asked for, or choose one."""
    if periods is None:
        if result.state is not AuditState.FINISHED:
            raise TallycamError("Count the periods that are drawn first, or say how many more to draw.")
        if not (periods := suggest_extension(result)):
            raise TallycamError("More periods are not expected to change the verdict. To draw more, give their number.")
    elif 0 < periods < (least := find_least_extension(result)):
        raise TallycamError(f"Draw at least {least:,} more periods. Smaller steps make a wrong verdict more likely.")
    return periods
