"""`minicnn-compare`: rerun the comparisons of docs/comparisons.md. It resumes where it was stopped."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from minicnn.cli.common import print_json
from minicnn.cli.recording_options import positive
from minicnn.errors import MinicnnError, require
from minicnn.files import atomic_write

from ..command import execute

STUDIES = ("splits", "windows", "sensors", "drift", "methods", "speeds")  # each is a module with `tables`


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("minicnn-compare", description=__doc__.partition(" ")[2])
    add = parser.add_argument
    add("data", nargs="?", type=Path, help="the folder of CWRU files; the study of speeds needs none")
    add("-o", "--out", type=Path, default=Path("comparison"), metavar="FOLDER", help="default: comparison")
    add("--only", nargs="+", choices=STUDIES, default=STUDIES, metavar="STUDY", help=", ".join(STUDIES))
    add("--effort", type=positive, default=1.0, metavar="FACTOR", help="scales every run's training steps")
    return execute(parser, run, argv)


def run(args: argparse.Namespace) -> None:
    require("sklearn", "train")
    from ..training.report import markdown_table
    from .runs import Runs

    if args.data is None and set(args.only) != {"speeds"}:
        raise MinicnnError("give the folder of the CWRU files, which `minicnn fetch` downloads")
    runs = Runs(args.data or Path(), args.out, args.effort)
    for study in args.only:
        sections = []
        for title, rows in import_module(f".{study}", __name__).tables(runs):
            cells = [[f"{v:.1f}" if isinstance(v, float) else v for v in row.values()] for row in rows]
            sections.append(f"### {title}\n\n{markdown_table(list(rows[0]), cells)}\n")
            if args.json:
                print_json({"study": study, "title": title, "rows": rows})
            else:
                print(sections[-1], flush=True)
        with atomic_write(args.out / f"{study}.md") as file:
            file.write("\n".join(sections).encode())
