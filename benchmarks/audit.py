"""How often the audit's 95% interval holds the true error, by simulation: `python -m benchmarks.audit`."""

import numpy as np

from tallycam.traffic.audit.estimate import Verdict
from tests.support.accuracy import audits

DAYS, AUDITS_PER_DAY = 10, 30
SIZES, PERIODS = (0.005, 0.03, 0.06, 0.15), (5, 10, 30, 100, 300)


def simulate(orders, kind, size, **traffic):
    random = np.random.default_rng(0)
    for _ in range(DAYS):
        day = audits.simulate_day(random, kind, size, **traffic)
        for row in random.choice(len(orders), AUDITS_PER_DAY, replace=False):
            yield day, orders[row]


def print_coverage(orders, name, kind, **traffic):
    """Each figure is the worst over the sizes of error."""
    trials = [list(simulate(orders, kind, size, **traffic)) for size in SIZES]
    shares = np.array(
        [
            [
                np.mean([audits.covers(day.estimate(order, periods), day.error) for day, order in runs])
                for runs in trials
            ]
            for periods in PERIODS
        ]
    )
    print(f"{name:36}", *(f"{share:6.1%}" for share in shares.min(axis=1)), f"  mean {shares.mean():.1%}")


def print_stopping(orders, kind):
    cells = []
    for size, is_hasty in ((0.01, False), (0.03, False), (0.055, False), (0.055, True)):
        runs = [
            (*audits.audit_until_settled(day, order, is_hasty=is_hasty), day.error)
            for day, order in simulate(orders, kind, size)
        ]
        covered = np.mean([audits.covers(estimate, truth) for estimate, _, truth in runs])
        met = [periods for estimate, periods, _ in runs if estimate.verdict is Verdict.MET]
        wrongly = [estimate.verdict is Verdict.MET for estimate, _, truth in runs if truth > 0.05]
        outcome = (
            f"wrongly met {np.mean(wrongly or [0]):5.1%}"
            if size > 0.05
            else f"met {len(met) / len(runs):4.0%} at {np.median(met or [0]):3.0f}"
        )
        cells.append(f"{covered:6.1%} {outcome}")
    print(f"{kind:36}", " | ".join(cells))


def print_edges():
    for has_times, lag_s, is_turn in ((True, 0.3, False), (True, 1.5, False), (True, 4, True), (False, 0, False)):
        for miss in (0, 0.04):
            random = np.random.default_rng(0)
            found, true = np.sum(
                [audits.compare_at_edges(random, miss, lag_s, has_times, is_turn) for _ in range(1000)], axis=0
            )
            way = f"keys {lag_s} s late" if has_times else "spreadsheet"
            print(
                f"{way:18} true {true[2] / true[0]:.2%}, found {found[2] / found[0]:.2%} to {found[3] / found[0]:.2%}"
            )


def main():
    orders = audits.draw_orders(300)
    print(f"Coverage in {DAYS * AUDITS_PER_DAY} audits, at the worst of the errors {SIZES}, with {PERIODS} periods")
    for kind in audits.ERROR_KINDS:
        print_coverage(orders, kind, kind)
    print_coverage(orders, "bursts on a quiet road", "bursts of every size", per_period=1)
    print_coverage(orders, "bursts at a busy junction", "bursts of every size", per_period=40)
    print_coverage(orders, "wrong classes, in a rare class", "wrong classes", only_class=2)
    print(
        "\nCoverage on stopping at a verdict on 5%: errors of 1%, 3% and 5.5% as advised, and 5.5% in the least steps"
    )
    for kind in audits.ERROR_KINDS:
        print_stopping(orders, kind)
    print("\nRoad users at the edges of periods, at 1,800 an hour in one lane; with keys 4 s late, at 720 in one turn")
    print_edges()


if __name__ == "__main__":
    main()
