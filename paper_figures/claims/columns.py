"""What the summary of a sweep and `landscape table` show, beside loss and accuracy."""

from landscape.analysis.statistics import BAND_WIDTH, BETA

COLUMNS = {"loss band": BAND_WIDTH.median, "β": BETA.median}
