"""Write index.html, claims.json and verdicts.md, with a verdict on every claim, and the figures."""

import argparse
import json
from pathlib import Path

from landscape.analysis import judge
from landscape.analysis.discovery import find_claims, find_front_page
from landscape.cli.figures import add_shared_arguments, print_gaps, read, stored_warnings
from landscape.report.gallery import draw_gallery
from landscape.report.headlines import answered
from landscape.report.origin import origin
from landscape.report.page import html
from landscape.report.records import Recorder
from landscape.report.table import markdown
from landscape.report.wording import by_network


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, out="report")
    parser.add_argument(
        "--claims",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a Python file that lists your own claims as CLAIMS; may be repeated",
    )


def main(arguments: argparse.Namespace) -> int:
    claims = find_claims(file.expanduser() for file in arguments.claims)
    arms, problems = read(arguments)
    findings = [judge(claim, arms) for claim in claims]
    gallery = draw_gallery(arms, everything=arguments.all)
    front = find_front_page()
    recorder = Recorder(arms, gallery.pictures, front)
    records = [record for of_claim in findings for record in recorder.records(of_claim)]
    headlines = answered(front, records)
    unfinished = [f"{r.path} is unfinished ({r.status})" for arm in arms for r in arm.unfinished]
    left_out = [_without_folder(line, arguments.runs) for line in (*problems, *unfinished)]
    warnings = [_without_folder(line, arguments.runs) for line in stored_warnings(arms)]
    texts = {
        "claims.json": json.dumps(records, indent=1, ensure_ascii=False, allow_nan=False) + "\n",
        "verdicts.md": markdown(records, headlines),
        "index.html": html(
            records,
            gallery,
            front=front,
            headlines=headlines,
            origin=origin(arms, front),
            left_out=left_out,
            warnings=warnings,
        ),
    }
    gallery.save(arguments.out)
    for name, text in texts.items():
        (arguments.out / name).write_text(text, encoding="utf-8")
    ids = [record["id"] for record in records]
    for record in (record for record in records if record["settings"]):
        where = f" ({'; '.join(record['settings'])})" * (ids.count(record["id"]) > 1)
        split = f" [{by_network(record)}]" * (len(set(record["by_network"].values())) > 1)
        print(f"{record['id']:4} {record['verdict']:13} {record['claim']}{where}{split}")
    if idle := [record["id"] for record in records if not record["settings"]]:
        print(f"Not run: {', '.join(idle)}")
    print_gaps(gallery)
    print(f"Open {arguments.out / 'index.html'}")
    return int(bool(gallery.errors))


def _without_folder(line: str, runs: Path) -> str:
    """A report gets shared, so it holds no local path."""
    folder = runs if runs.is_dir() else runs.parent
    return line.replace(f"{folder}/", "") if folder.parts else line
