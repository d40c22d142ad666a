"""Covariate shift by layer, and over time, for any runs."""

from landscape.paper_figures.style import Script, Sheet, curves
from landscape.paper_figures.style.any_metric import profile

from landscape.analysis import Study
from landscape.analysis.statistics import Series
from landscape.analysis.studies import ANY

GROUP = "covariate_shift"


def draw(sheet: Sheet, study: Study) -> None:

    arms = study.select(having=GROUP)
    fields = {"difference": "‖G − G′‖", "cosine": "cos(G, G′)"}
    grid = sheet.panels(2, 2, height=1.9).reshape(2, 2)
    for (by_layer, over_time), (field, label) in zip(grid.T, fields.items(), strict=True):
        log = field == "difference" and any((arm.table(GROUP)[field] > 0).any() for arm in arms)
        profile(sheet, by_layer, arms, GROUP, field, log=log)
        by_layer.set(title="Median over steps", ylabel=label)
        curves(sheet, over_time, arms, Series(GROUP, field, "nanmean"), label, log=log)
        over_time.set_title("Mean over layers")
    sheet.note(
        "G′ is a layer's gradient once the earlier layers are updated; the first has no shift."
    )


FIGURE = Script(draw, ANY, "Covariate shift by layer")

if __name__ == "__main__":
    FIGURE.main()
