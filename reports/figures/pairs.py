"""A picture of sample pairs."""

import numpy as np
import seaborn as sns
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from mibench.core.types import Array
from mibench.reports.figures.layout import is_narrow, new_figure


def pairs_figure(x: Array, y: Array) -> Figure:
    """A scatter plot of two columns, or a row of pictures of X above their partners from Y."""
    if x.ndim == 1:
        figure = new_figure(3.4, 2.8)
        axes = sns.scatterplot(x=x, y=y, s=9, color="0.25", alpha=0.6, lw=0, ax=figure.subplots())
        axes.set(xlabel="First coordinate of X", ylabel="First coordinate of Y")
        if y.dtype.kind == "i":
            axes.set(ylabel="Class Y")
            axes.locator_params("y", integer=True)
        return figure
    has_labels = y.ndim == 2
    sides = [_pictures(x)] if has_labels else [_pictures(x), _pictures(y)]
    heights = [np.clip(side.shape[1] / side.shape[2], 0.2, 1) for side in sides]
    figure = new_figure(8, 0.5 + 0.25 * has_labels + (1 if is_narrow() else 1.85) * sum(heights))
    rows = figure.subplots(len(sides), len(x), height_ratios=heights, squeeze=False)
    for name, row, side in zip("XY", rows, sides, strict=False):
        for index, (axes, picture) in enumerate(zip(row, side, strict=True)):
            axes.imshow(picture, interpolation="nearest")
            axes.set(xticks=[], yticks=[], title=f"Pair {index + 1}" if name == "X" else "")
            if has_labels:
                more = "…" if y.shape[1] > 10 else ""
                axes.set_xlabel(f"Y = {' '.join(map(str, y[index, :10]))}{more}")
        row[0].set_ylabel(name, rotation=0, labelpad=10)
    return figure


def _pictures(side: Array) -> Array:
    """(pairs, height, width, colour) pictures."""
    if side.ndim == 3:  # Vectors, with a row for each source.
        return np.asarray(sns.color_palette("vlag", as_cmap=True)(CenteredNorm()(side)))
    if side.shape[1] != 3:  # Up to ten channels, side by side.
        side = np.concatenate(side.swapaxes(0, 1)[:10], axis=-1)[:, None].repeat(3, axis=1)
    return side.transpose(0, 2, 3, 1)
