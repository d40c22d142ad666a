"""The density of the Hessian's eigenvalues at several steps of training."""

from landscape.analysis import Comparison
from landscape.analysis.comparisons import ANY
from landscape.plotting import Script, Sheet
from landscape.plotting.metrics import spectral_density


def draw(sheet: Sheet, comparison: Comparison) -> None:
    spectral_density.draw(sheet, comparison, "spectral_density")


FIGURE = Script(
    draw,
    ANY,
    "The Hessian's spectral density over training",
    command="landscape run norm=none,batch 'metrics=[spectral_density]'",
)

if __name__ == "__main__":
    FIGURE.main()
