"""Arguments and exit statuses. A command's module is imported only when it runs."""

import argparse
import logging
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from mibench.core.errors import MibenchError

BAD_INPUT = 2
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MibenchError(f"{message} (see {self.prog} --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    logger = logging.getLogger("mibench")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        options = _parser().parse_args(arguments)
        return int(pkgutil.resolve_name(f"mibench.cli.{options.handler}")(options))
    except (MibenchError, OSError) as error:
        print(f"mibench: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("mibench: interrupted; a sweep resumes with the same command", file=sys.stderr)
        return INTERRUPTED
    finally:
        logger.removeHandler(handler)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mibench",
        description="Which mutual-information estimator can I trust, on what data?",
        epilog="A SPEC is name or name:key=value,key=value. `mibench list NAME` gives the keys.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        return added

    demo = command("demo", "sweeping:demo", "Run a small benchmark and write its report.")
    demo.add_argument("--out", default="mibench-demo", metavar="DIR", help="default: %(default)s")

    listing = command("list", "listing:show", "List tasks, estimators, critics and studies.")
    listing.add_argument("name", nargs="?", metavar="NAME", help="describe this one in full")

    run = command("run", "running:run", "Run one estimator on one task.")
    run.add_argument("--task", required=True, metavar="SPEC", help="such as gaussian:bits=2/4/6")
    run.add_argument("--estimator", required=True, metavar="SPEC", help="such as smile:clip=5")
    size = run.add_mutually_exclusive_group(required=True)
    size.add_argument("--steps", type=int, metavar="N", help="fresh batches, over all levels")
    size.add_argument("--samples", type=int, metavar="N", help="a fixed sample for each level")
    run.add_argument("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    run.add_argument("--json", action="store_true", help="print JSON in place of a table")

    sweep = command("sweep", "sweeping:sweep", "Run a grid of jobs, or resume it.")
    sweep.add_argument("study", metavar="STUDY|FILE.toml")
    sweep.add_argument("--out", required=True, metavar="DIR", help="the store of results")
    sweep.add_argument("--jobs", type=int, metavar="N", help="jobs at once; default: one a core")

    report = command("report", "sweeping:report", "Write DIR/report/index.html from a store.")
    report.add_argument("folder", metavar="DIR")

    for computing in (demo, run, sweep):
        computing.add_argument(
            "--device", default="auto", metavar="D", help="auto (default), cpu, cuda or cuda:N"
        )
    return parser
