"""Copy the verdicts and main figures from `make figures` into docs/findings.md."""

import argparse
import re
import shutil
from pathlib import Path

PAGE = Path("docs/findings.md")
REPORT = Path("report")
START, END = "<!-- written by scripts/findings.py -->\n", "<!-- end of the verdicts -->\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    page = PAGE.read_text(encoding="utf-8")
    verdicts = (REPORT / "verdicts.md").read_text(encoding="utf-8")
    current = page.partition(START)[0] + START + verdicts + END + page.partition(END)[2]
    if parser.parse_args().check:
        raise SystemExit(None if current == page else f"{PAGE} is stale: run {parser.prog}")
    PAGE.write_text(current, encoding="utf-8")
    for name in re.findall(r"\]\(images/(.+?\.png)\)", page):
        shutil.copyfile(REPORT / name, PAGE.parent / "images" / name)


if __name__ == "__main__":
    main()
