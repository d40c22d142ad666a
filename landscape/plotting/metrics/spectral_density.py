"""The density of the Hessian's eigenvalues at several steps of training."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from landscape.analysis import Comparison
from landscape.analysis.labels import in_order, labels_of
from landscape.plotting import MetricPlot, Sheet, log_scale
from landscape.plotting.checkpoint import panels
from landscape.results.measurements import Measurement

MOST_STEPS, KERNEL_WIDTH = 4, 0.01


def smoothed(eigenvalues: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid, and on it the mean over samples of a Gaussian at each node."""
    width = KERNEL_WIDTH * (np.ptp(eigenvalues) or 1)
    grid = np.linspace(eigenvalues.min() - 6 * width, eigenvalues.max() + 6 * width, 600)
    kernels = np.exp(-(((grid[:, None, None] - eigenvalues) / width) ** 2) / 2)
    return grid, (kernels * weights).sum(2).mean(1) / (width * np.sqrt(2 * np.pi))


def draw(sheet: Sheet, comparison: Comparison, group: str) -> None:
    arms = in_order(comparison.select(having=group))
    steps = np.unique(np.concatenate([arm.table(group).step for arm in arms]))
    steps = np.unique(steps[np.linspace(0, len(steps) - 1, MOST_STEPS).round().astype(int)])
    colours = dict(zip(steps, colormaps["viridis"](np.linspace(0.85, 0, len(steps))), strict=True))
    columns, labels = min(len(arms), 3), labels_of(arms)
    axes = sheet.panels(-(-len(arms) // columns), columns, height=2)
    for ax, arm in zip(axes, arms, strict=False):
        table = arm.table(group)
        sheet.look(arm)
        title = f"{labels[arm]}, {table.attrs.get('mode')} mode"
        ax.set(title=title, xlabel="Eigenvalue", ylabel="Density")
        finite = np.isfinite(table["eigenvalue"]).all(axis=(1, 2))
        for row in np.flatnonzero(np.isin(table.step, steps) & finite):
            grid, density = smoothed(table["eigenvalue"][row], table["weight"][row])
            floor = 1e-3 / table["parameters"][row] / np.ptp(grid)  # far below one eigenvalue
            ax.plot(grid, np.maximum(density, floor), color=colours[table.step[row]], lw=0.8)
        if finite.any():
            log_scale(ax)
            _compress_far_eigenvalues(ax, table["eigenvalue"][finite])
    for ax in axes[len(arms) :]:
        ax.remove()
    sheet.legend = False
    for step, colour in colours.items():
        sheet.key(f"Step {step}", color=colour)
    sheet.note(f"Each arm's first seed, smoothed over {KERNEL_WIDTH:.0%} of the spectrum's width.")


def draw_one(figure: SubFigure, result: Measurement) -> None:
    (ax,) = panels(figure)
    if np.isfinite(result["eigenvalue"]).all():
        grid, density = smoothed(result["eigenvalue"], result["weight"])
        ax.plot(grid, np.maximum(density, 1e-3 / result["parameters"] / np.ptp(grid)))
        log_scale(ax)
    ax.set(xlabel="Eigenvalue", ylabel="Density")
    ax.set_title(f"Smoothed over {KERNEL_WIDTH:.0%} of the spectrum's width")


def _compress_far_eigenvalues(ax: Axes, eigenvalues: np.ndarray) -> None:
    """A fresh BN net's spectrum is so wide that the later ones would shrink to a line."""
    sizes = np.abs(eigenvalues).max(axis=(1, 2))
    if 0 < 5 * (usual := float(np.median(sizes))) < sizes.max():
        linear = 10 ** np.floor(np.log10(usual))
        ax.set_xscale("symlog", linthresh=linear)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xlabel(f"Eigenvalue, logarithmic beyond ±{linear:g}")


PLOT = MetricPlot("SpectralDensity", draw, "The Hessian's spectral density over training", draw_one)
