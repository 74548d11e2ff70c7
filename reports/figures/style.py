"""The look of all figures, and one colour for each estimator."""

import contextlib
import itertools
import logging
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import seaborn as sns
from matplotlib.axis import Axis
from matplotlib.font_manager import fontManager
from matplotlib.ticker import NullFormatter

from mibench.reports.figures.layout import paper_width, scale

logger = logging.getLogger(__name__)

PALETTE = sns.color_palette("colorblind").as_hex()
MARKERS = "osD^vPX<>*"
TRUTH_LINE: dict[str, Any] = {"color": "black", "lw": 1, "zorder": 3}
FLOOR_LINE: dict[str, Any] = {**TRUTH_LINE, "ls": (0, (2, 2)), "label": "Floor, by a decoder"}

_USUAL_COLOURS = {
    "infonce": 0,
    "nwj": 1,
    "mine": 2,
    "dv": 3,
    "js": 4,
    "smile:clip=1": 5,
    "smile:clip=5": 9,
    "smile:clip=inf": 7,
}
_SPARE_ORDER = [0, 1, 2, 3, 4, 9, 5, 7, 6, 8]  # Yellow shows least on white.
_FALLBACK_FONTS = re.compile(
    r"Noto Sans (CJK \w+|SC|TC|JP|KR|Devanagari|Bengali|Tamil|Thai)|Source Han Sans.*|WenQuanYi.*"
    r"|Droid Sans Fallback|Arial Unicode MS|PingFang SC|Hiragino Sans|Microsoft YaHei|Yu Gothic"
    r"|Malgun Gothic|Nirmala UI"
)
"""Those that Linux, macOS and Windows have for the scripts that DejaVu Sans lacks."""


class Look(NamedTuple):
    colour: str
    marker: str


def assign_looks(
    estimators: Iterable[str], specs: Mapping[str, str] | None = None
) -> dict[str, Look]:
    """The published eight keep their colours from report to report. Markers tell apart those
    that share a colour, once the palette has run out.

    Args:
        specs: The spec of each, if `estimators` are display names.
    """
    labels = sorted(set(estimators))
    usual = {label: _USUAL_COLOURS.get((specs or {}).get(label, label)) for label in labels}
    slots = {label: slot for label, slot in usual.items() if slot is not None}
    every = (turn + colour for turn in itertools.count(0, len(PALETTE)) for colour in _SPARE_ORDER)
    taken = set(slots.values())
    spare = (slot for slot in every if slot not in taken)
    for label in labels:
        if label not in slots:
            slots[label] = next(spare)
    looks = {}
    for label in labels:
        turn, colour = divmod(slots[label], len(PALETTE))
        looks[label] = Look(PALETTE[colour], MARKERS[(colour + turn) % len(MARKERS)])
    return looks


@contextlib.contextmanager
def figure_style(columns: int | None = None) -> Iterator[None]:
    """Draw in mibench's style: for a screen, or for one or two `columns` of a paper."""
    with paper_width(columns):
        sizes = sns.plotting_context("paper", font_scale=1.1)
        fallbacks = filter(_FALLBACK_FONTS.fullmatch, fontManager.get_font_names())
        settings: dict[Any, Any] = {
            **sns.axes_style("whitegrid"),
            **{key: size * scale() for key, size in sizes.items()},
            "font.family": ["sans-serif", *sorted(fallbacks)],
            "font.sans-serif": ["DejaVu Sans"],
            "axes.formatter.limits": (-3, 6),  # Longer decimals run into each other.
            "grid.color": "0.92",
            "figure.constrained_layout.use": True,
            "pdf.fonttype": 42,
            "figure.dpi": 300 if columns else 100,  # Small type is too wide at a low resolution.
            "savefig.dpi": 300 if columns else 130,
        }
        with mpl.rc_context(settings), _one_note_on_fonts():
            yield


@contextlib.contextmanager
def _one_note_on_fonts() -> Iterator[None]:
    """In place of matplotlib's warning for each character that no font has."""
    lacking: dict[str, None] = {}
    show_other = warnings.showwarning

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if glyph := re.match(r"Glyph (\d+) ", str(message)):
            lacking[chr(int(glyph[1]))] = None
        else:
            show_other(message, *details, **named)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", r"Glyph \d+ ")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support .* natively")
        warnings.showwarning = show
        yield
    if lacking:
        logger.warning(
            "the figure shows boxes for %r, which its fonts lack; install Noto Sans for that "
            "script and delete matplotlib's font list in %s, or use other names",
            "".join(lacking)[:20],
            mpl.get_cachedir(),
        )


def plain(label: object, width: int = 32) -> str:
    """A user's label, wrapped after commas and colons, and safe from matplotlib's math mode."""
    lines = [""]
    for word in re.split(r"(?<=[:/])|(?<=,)(?![ \d])|(?<= )(?<![=\d] )(?!= )", str(label)):
        if lines[-1] and len(lines[-1] + word) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines).replace("$", r"\$")


def tick_plainly(axis: Axis, most: int = 10) -> None:
    """Decimals on a logarithmic axis whose limits are set: as many as fit, up to `most`."""
    low, high = axis.get_view_interval()
    for steps in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [
            step * 10.0**power
            for power in range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            for step in steps
            if low <= step * 10.0**power <= high
        ]
        if len(ticks) <= most:
            break
    axis.set_ticks(ticks[:: math.ceil(len(ticks) / most) or 1])
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def short_names(labels: Iterable[object], longest: int = 30) -> list[str]:
    """Long names lose their middle, as long as their ends tell them apart."""
    names, half = [str(label) for label in labels], longest // 2
    short = [f"{name[:half]}…{name[-half:]}" if len(name) > longest else name for name in names]
    if len(set(short)) < len(set(names)) and longest < 60:
        return short_names(names, 60)
    return [plain(name, longest + 1) for name in short]
