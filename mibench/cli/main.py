"""Arguments and exit statuses. A command's module is imported only when it runs."""

import argparse
import atexit
import gc
import logging
import math
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from mibench import __version__
from mibench.cli import question_arguments
from mibench.cli.streams import protect_streams
from mibench.core.errors import MibenchError, is_out_of_memory, one_line
from mibench.core.files import protecting
from mibench.datasets_gen.text import IMDB_MODEL

BAD_INPUT = 2
INTERRUPTED = 130

_INPUT_ARGUMENTS = ("file", "y_file", "study", "dataset")
"""No command writes over a file that one of these arguments names."""

_RESULTS_HELP = "the --out folder of a sweep, or a study whose results ship with mibench"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MibenchError(f"{message} (see {self.prog} --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Spares a second of searching for garbage on the way out.
    if arguments is None:  # This is the program itself, and no call from another one.
        protect_streams()
    logger = logging.getLogger("mibench")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        return _run(_parser().parse_args(arguments))
    except (MibenchError, OSError) as error:
        print(f"mibench: error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print(
            "mibench: interrupted; a sweep, a preset or an embedding resumes with the same command",
            file=sys.stderr,
        )
        return INTERRUPTED
    finally:
        logger.removeHandler(handler)


def _run(options: argparse.Namespace) -> int:
    try:
        with protecting(getattr(options, name) for name in _INPUT_ARGUMENTS if name in options):
            return int(pkgutil.resolve_name(f"mibench.cli.{options.handler}")(options))
    except SystemExit as error:
        raise MibenchError(f"a plug-in called sys.exit({error.code!r})") from None
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise MibenchError(one_line(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mibench",
        description="Which mutual-information estimator can I trust, on what data?",
        epilog="A SPEC is name or name:key=value,key=value. `mibench list NAME` gives the keys.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mibench {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        return added

    demo = command("demo", "sweeping:demo", "Run a small benchmark and write its report.")
    demo.add_argument(
        "--out", default="mibench-demo", metavar="DIR", help="for the results; default: %(default)s"
    )

    listing = command("list", "listing:show", "List tasks, estimators, encoders, studies and more.")
    listing.add_argument("name", nargs="?", metavar="NAME", help="show this entry and its settings")

    run = command("run", "running:run", "Run one estimator on one task.")
    run.add_argument("--task", required=True, metavar="SPEC", help="such as gaussian:bits=2/4/6")
    run.add_argument("--estimator", required=True, metavar="SPEC", help="such as smile:clip=5")
    size = run.add_mutually_exclusive_group(required=True)
    size.add_argument("--steps", type=int, metavar="N", help="train on this many fresh batches")
    size.add_argument("--samples", type=int, metavar="N", help="or use this many fixed rows")

    sweep = command("sweep", "sweeping:sweep", "Run a study or a grid of jobs, or resume it.")
    _add_sweep_arguments(sweep)

    export = command("export", "exchanging:export", "Write a study's samples, for any language.")
    import_ = command("import", "exchanging:import_", "Store estimates of exported samples.")
    _add_exchange_arguments(export, import_)

    merge = command("merge", "stores:merge", "Join the result folders of several sweeps.")
    merge.add_argument("folders", nargs="+", metavar="DIR", help="the stores to read")
    merge.add_argument("--out", required=True, metavar="DIR", help="a new store, or one to add to")

    report = command("report", "stores:report", "Write DIR/report/index.html from a store.")
    report.add_argument("folder", metavar="DIR", help=_RESULTS_HELP)
    report.add_argument("--all", action="store_true", help="draw every task, however many")
    report.add_argument(
        "--columns", type=int, choices=[1, 2], help="size figures for one or two columns of a paper"
    )

    compare = command("compare", "comparing:compare", "Compare results with Lee & Rhee's runs.")
    compare.add_argument("folder", metavar="DIR", help=_RESULTS_HELP)

    embed = command("embed", "embedding:embed", "Embed texts, for a task or an estimate.")
    _add_embed_arguments(embed)

    estimate = command("estimate", "estimating:estimate", "Estimate MI between a file's columns.")
    question_arguments.add_estimate_arguments(estimate)

    rank = command("rank", "questions:rank", "Rank a file's columns by their MI with a target.")
    question_arguments.add_rank_arguments(rank)

    pairwise = command("pairwise", "questions:pairwise", "Estimate MI for each pair of columns.")
    question_arguments.add_pairwise_arguments(pairwise)

    lags = command("lags", "questions:lags", "Estimate MI or transfer entropy at each time lag.")
    question_arguments.add_lags_arguments(lags)

    network = command("network", "questions:network", "Find what depends directly on what.")
    question_arguments.add_network_arguments(network)

    advise = command("advise", "advising:advise", "Rank estimators on data like a file's.")
    question_arguments.add_advise_arguments(advise)

    confidence = command(
        "confidence", "confidence:confidence", "Compare confidence scores on a classifier."
    )
    _add_confidence_arguments(confidence)

    check = command("check", "checking:check", "Test that an estimator behaves as one should.")
    check.add_argument(
        "estimators", nargs="*", metavar="MODULE:NAME", help="or a SPEC; default: all"
    )

    questions = estimate, rank, pairwise, lags, network, advise
    for single in (run, *questions, confidence):
        single.add_argument(
            "--seed", type=int, default=0, metavar="N", help="of all random choices; default: 0"
        )
    for printing in (run, *questions, compare, confidence):
        printing.add_argument("--json", action="store_true", help="print the result as JSON")
    for sharing in (sweep, merge, report):
        sharing.add_argument(
            "--own-rows", action="store_true", help="let the output hold a few rows of your data"
        )
    for computing in (demo, run, sweep, embed, *questions, confidence):
        computing.add_argument(
            "--device",
            default="auto",
            metavar="D",
            help="where networks run: auto (default), cpu, cuda or cuda:N",
        )
    return parser


def _add_sweep_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY|FILE.toml", help="a study from `mibench list`, or a sweep file")
    add("--out", metavar="DIR", help="the folder in which results are stored")
    add("--preset", choices=["quick", "full", "paper"], help="the study's size; default: quick")
    add("--jobs", type=int, metavar="N", help="jobs at once; default: one per core or GPU")
    add("--engine", default="local", choices=["local", "ray"], help="ray uses a cluster")
    add("--shard", default="1/1", metavar="I/N", help="run one of N parts, counted from 0 or 1")
    add("--estimator", action="append", metavar="SPEC", help="an estimator to add; repeatable")
    add("--only", action="append", metavar="SPEC", help="run only this estimator; repeatable")
    add("--stack", type=int, metavar="N", help="trainings to batch; default: 25 on a GPU, or 1")
    add(
        "--cuda-graphs",
        action="store_true",
        help="replay each step as a CUDA graph; not yet run on a GPU",
    )
    add("--timeout", type=float, default=math.inf, metavar="SECONDS", help="stop a slower job")
    add("--dry-run", action="store_true", help="estimate the time from short trials of jobs")


def _add_exchange_arguments(
    export: argparse.ArgumentParser, import_: argparse.ArgumentParser
) -> None:
    for parser in (export, import_):
        parser.add_argument("study", metavar="STUDY|FILE.toml", help="as in mibench sweep")
        parser.add_argument("--preset", choices=["quick", "full", "paper"], help="default: quick")
    add = export.add_argument
    add("--out", required=True, metavar="DIR", help="for the samples and their list, samples.csv")
    add("--format", default="npz", choices=["npz", "csv", "mat"], help="default: %(default)s")
    add = import_.add_argument
    add("file", metavar="FILE.csv", help="samples.csv with a column nats or bits, and any seconds")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where the file is ambiguous")
    add("--name", required=True, help="the estimator's name in tables and figures")
    add("--out", required=True, metavar="DIR", help="a new store, or one to add to")


def _add_embed_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATA", help="imdb, a Hub id, a folder, or a file such as a CSV")
    add("--out", required=True, metavar="FILE.npz", help="the file of embeddings to write")
    add("--model", default=IMDB_MODEL, metavar="ID|DIR", help="default: %(default)s")
    add("--layer", type=int, default=-1, metavar="N", help="0 is the input; default: the last")
    add("--pooling", default="mean", choices=["mean", "first", "last"], help="of the tokens")
    add("--max-length", type=int, default=128, metavar="N", help="tokens; default: %(default)s")
    add("--batch-size", type=int, default=32, metavar="N", help="default: %(default)s")
    add("--rows", type=int, metavar="N", help="a random subset, with the classes in proportion")
    for option, default in (("split", "train"), ("column", "text"), ("label", "label")):
        add(f"--{option}", default=default, metavar="NAME", help="default: %(default)s")
    add("--no-labels", action="store_true", help="the texts have no labels")
    add("--id", metavar="COLUMN", help="to keep as the array ids; default: the rows' numbers")
    question_arguments.add_file_arguments(parser)


def _add_confidence_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.npz|PRESET", help="a model's outputs, or a SPEC of one to train")
    methods = ["nll", "aurc", "ets", "none"]
    add("--calibrate", choices=methods, help="how to fit temperatures; default: nll")
    add(
        "--score",
        action="append",
        metavar="SPEC",
        help="to compare with msp; repeatable; default: all",
    )
    add("--out", metavar="DIR", help="the report, and a preset's store; default: NAME-confidence")
    add("--risk", type=float, metavar="R", help="certify thresholds for an error rate, as 0.05")
    add("--confidence", type=float, default=0.95, metavar="C", help="of --risk; default: 0.95")
    add = parser.add_argument_group("for a preset").add_argument
    add("--seeds", type=int, metavar="N", help="how many, from --seed on; default: 1")
    add("--jobs", type=int, metavar="N", help="trainings at once; default: one per core or GPU")
    add("--engine", choices=["local", "ray"], help="default: local")
    add("--variants", action="store_true", help="also compare the variants of pmi, psi and pvi")
    add("--saliency", action="store_true", help="also draw and score saliency maps")
    add("--umap", action="store_true", help="also draw the features; needs the umap extra")
