"""Plain text as LaTeX that needs no package."""

import re
import unicodedata

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # at a row's start, \\ would take them as its own
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "{''}"},
    **{"±": r"$\pm$", "×": r"$\times$", "÷": r"$\div$", "−": "$-$", "∞": r"$\infty$"},
    **{"ℓ": r"$\ell$", "λ": r"$\lambda$", "≤": r"$\leq$", "≥": r"$\geq$", "∇": r"$\nabla$"},
    **{"Λ": r"$\Lambda$", "ο": "o", "ς": r"$\varsigma$", "‖": r"$\|$"},
}


def as_latex_text(text: str) -> str:
    """The text on one line, with each sign that TeX would act on, or lacks, spelt out."""
    return "".join(map(_sign, " ".join(text.split())))


def _sign(sign: str) -> str:
    if sign in _LATEX:
        return _LATEX[sign]
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(sign, ""))
    if greek and greek[1] == "SMALL":
        return f"$\\{greek[2].lower()}$"
    return f"$\\{greek[2].capitalize()}$" if greek and sign in "ΓΔΘΞΠΣΦΨΩ" else sign
