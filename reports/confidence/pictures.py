"""Saliency maps over their images, and the UMAP of a network's features."""

from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

from mibench.core.errors import MibenchError
from mibench.core.files import atomic_write
from mibench.core.types import Array
from mibench.evaluations.confidence.presets.experiments import Projection
from mibench.evaluations.confidence.saliency import Saliency
from mibench.reports.figures.style import figure_style, plain

NAMES = {"grad_cam": "Grad-CAM", "pmi": "PMI", "psi": "PSI", "pvi": "PVI"}


def saliency_figure(found: Saliency) -> Figure:
    columns, rows = len(found.examples), 1 + len(found.maps)
    figure = Figure(figsize=(1.1 * columns + 1.2, 1.1 * rows + 0.3))
    grid = figure.subplots(rows, columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for index, (panels, (pixels, name)) in enumerate(zip(grid.T, found.examples, strict=True)):
        image, extent = _viewable(pixels), (0, pixels.shape[2], 0, pixels.shape[1])
        panels[0].set_title(plain(name, 12), size="small")
        panels[0].imshow(image, extent=extent)
        for axes, maps in zip(panels[1:], found.maps.values(), strict=True):
            values = maps[index] / (maps[index].max() or 1)
            look = {"cmap": "inferno", "vmin": 0, "vmax": 1, "interpolation": "bilinear"}
            axes.imshow(image.mean(axis=2), cmap="gray", extent=extent)
            heat = axes.imshow(values, extent=extent, alpha=0.7, **look)
    for axes, method in zip(grid[:, 0], ["Image", *found.maps], strict=True):
        axes.set_ylabel(NAMES.get(method, method))
    figure.colorbar(heat, ax=grid[1:], label="Share of the map's maximum", shrink=0.7, aspect=30)
    return figure


def check_figure_path(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".png", ".pdf"):
        raise MibenchError(f"figure is a .png or .pdf file, unlike {path}")


def save_saliency(found: Saliency, path: str | PathLike[str]) -> None:
    with figure_style(), atomic_write(Path(path).expanduser()) as file:
        saliency_figure(found).savefig(file, format=Path(path).suffix[1:])


def projection_figure(projection: Projection) -> Figure:
    figure = Figure(figsize=(2.1 * len(projection.values) + 0.8, 2.4))
    panels = figure.subplots(1, len(projection.values), subplot_kw={"xticks": [], "yticks": []})
    for axes, (name, values) in zip(panels, projection.values.items(), strict=True):
        look = {"s": 2, "lw": 0, "cmap": "viridis", "vmin": 0, "vmax": 100, "rasterized": True}
        dots = axes.scatter(*projection.points.T, c=100 * rankdata(values) / len(values), **look)
        axes.set_title(plain(name))
    figure.colorbar(dots, ax=panels, label="Rank (%), surest at the top", pad=0.01)
    return figure


def _viewable(pixels: Array) -> Array:
    """(H, W, 3) in [0, 1], whatever the inputs' normalisation."""
    channels = pixels if len(pixels) == 3 else pixels.mean(axis=0, keepdims=True).repeat(3, axis=0)
    return np.asarray((channels - channels.min()) / (np.ptp(channels) or 1)).transpose(1, 2, 0)
