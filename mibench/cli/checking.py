"""`mibench check`."""

from argparse import Namespace

from mibench.estimators import ESTIMATORS
from mibench.testing import check_estimator


def check(options: Namespace) -> int:
    failures = 0
    for spec in options.estimators or ESTIMATORS.summaries():
        checks = check_estimator(spec)
        print(spec)
        for each in checks:
            print(
                f"  {'pass' if each.passed else 'FAIL'}  {each.name:<17} {each.detail}", flush=True
            )
        failures += sum(not each.passed for each in checks)
    return 1 if failures else 0
