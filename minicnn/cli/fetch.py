"""`minicnn fetch`: download recordings of the CWRU Bearing Data Center."""

import argparse
import sys
from pathlib import Path

from ..cwru import CATALOGUE, Entry
from ..cwru.download import OFFICIAL_ADDRESS, fetch
from ..errors import MinicnnError
from .common import print_json, print_table
from .progress import Progress

_MOST_FAILURES_IN_A_ROW = 3  # then the server is down, and each further file would wait for it


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "numbers", nargs="*", metavar="NUMBER", help="recordings, such as 108 (default: the ten classes' 40)"
    )
    parser.add_argument("--all", action="store_true", help=f"all {len(CATALOGUE)} recordings")
    parser.add_argument("--list", action="store_true", help="show what they are, and download nothing")
    parser.add_argument(
        "--to", type=Path, default=Path("data/cwru"), metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument("--base-url", default=OFFICIAL_ADDRESS, metavar="URL", help="a mirror to use instead")


def run(args: argparse.Namespace) -> int:
    entries = [_entry(number) for number in dict.fromkeys(args.numbers)]
    if args.all or not entries:
        entries = [entry for entry in CATALOGUE.values() if args.all or entry.label]
    rows, status, failures = [], 0, 0
    with Progress(len(entries)) as progress:
        for entry in entries:
            record = _describe(entry, args.to)
            if not args.list:
                progress.begin(f"{entry.number}.mat")
                try:
                    if failures >= _MOST_FAILURES_IN_A_ROW:
                        record["status"] = "not tried"
                    else:
                        record["status"], failures = fetch(entry, args.to, args.base_url, progress.update), 0
                except MinicnnError as error:
                    progress.clear()
                    print(f"minicnn fetch: {error}", file=sys.stderr)
                    record["status"], status, failures = "failed", 1, failures + 1
            if args.json:
                progress.clear()
                print_json(record)
            rows.append(record)
    if not args.json:
        print_table(list(rows[0]), [["" if v is None else v for v in row.values()] for row in rows])
        print("The recordings are the work of the Case Western Reserve University Bearing Data Center.")
    return status


def _entry(text: str) -> Entry:
    number = text.removesuffix(".mat")
    if not number.isdecimal() or int(number) not in CATALOGUE:
        raise MinicnnError(f"CWRU has no recording {text!r}; `minicnn fetch --list --all` shows them")
    return CATALOGUE[int(number)]


def _describe(entry: Entry, folder: Path) -> dict[str, object]:
    return {
        "file": str(folder / f"{entry.number}.mat"),
        "condition": entry.condition,
        "end": entry.end or None,
        "position": entry.position or None,
        "load": entry.load,
        "rpm": entry.rpm,
        "sample_rate": entry.sample_rate,
        "check": "SHA-256" if entry.sha256 else "contents",
    }
