"""Where `--plot` puts its images."""

import argparse
from collections import Counter
from pathlib import Path

from ..errors import MinicnnError, require

FORMATS = (".png", ".svg", ".pdf", ".jpg")


def add_plot_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--plot",
        nargs="?",
        const=Path("."),
        type=Path,
        metavar="PATH",
        help=f"draw {what}, into an image file or a folder (default: here)",
    )


def plot_paths(files: list[Path], target: Path) -> dict[Path, Path]:
    """Where each recording's plot goes; no two share a name."""
    require("matplotlib", "plot")
    if target.suffix.lower() in FORMATS:
        if len(files) == 1:
            return {files[0]: target}
        folder, prefix, suffix = target.parent, f"{target.stem}-", target.suffix
    elif target.is_file():
        raise MinicnnError(f"--plot takes a folder or an image ({', '.join(FORMATS)}), not the file {target}")
    else:
        folder, prefix, suffix = target, "", ".png"
    seen: Counter[str] = Counter()
    images = {}
    for file in files:
        seen[file.name.lower()] += 1
        repeat = f"-{seen[file.name.lower()]}" if seen[file.name.lower()] > 1 else ""
        images[file] = folder / f"{prefix}{file.name}{repeat}{suffix}"
    return images
