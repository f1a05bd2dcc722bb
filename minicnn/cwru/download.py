"""Downloads a CWRU file, and keeps it only if it is whole."""

import hashlib
import io
from collections.abc import Callable
from http.client import HTTPException
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from .. import __version__
from ..errors import MinicnnError
from ..files import atomic_write
from .catalogue import Entry

OFFICIAL_ADDRESS = "https://engineering.case.edu/sites/default/files"
ATTEMPTS = 3
TIMEOUT_SECONDS = 30
LARGEST_FILE = 2**26  # bytes; a recording is at most a few million samples


def fetch(entry: Entry, folder: Path, address: str, progress: Callable[[float], None]) -> str:
    """Put `{number}.mat` in `folder`, and say what was done. Another file of that name is kept as .old."""
    path = folder / f"{entry.number}.mat"
    if path.exists() and _is_whole(entry, path.read_bytes()):
        return "already there"
    url = f"{address.rstrip('/')}/{path.name}"
    content = _download(url, progress)
    if not _is_whole(entry, content):
        cause = "its SHA-256 is not the catalogue's" if entry.sha256 else "it does not hold that recording"
        raise MinicnnError(f"{url}: {cause}, so it was not saved")
    done = "downloaded"
    with atomic_write(path) as file:
        file.write(content)
        if path.exists():
            spares = (path.with_name(f"{path.name}.old{n or ''}") for n in count())
            kept = path.rename(next(spare for spare in spares if not spare.exists()))
            done += f"; the file that was there is now {kept.name}"
    return done


def _is_whole(entry: Entry, content: bytes) -> bool:
    if entry.sha256:
        return hashlib.sha256(content).hexdigest() == entry.sha256
    from scipy.io import loadmat

    try:
        return f"X{entry.variable:03}_DE_time" in loadmat(io.BytesIO(content))
    except Exception:  # SciPy raises a dozen kinds on a damaged file
        return False


def _download(url: str, progress: Callable[[float], None]) -> bytes:
    for _ in range(ATTEMPTS):
        try:
            return _get(url, progress)
        except (OSError, HTTPException, ValueError) as error:
            cause = f"HTTP {error.code}" if isinstance(error, HTTPError) else getattr(error, "reason", error)
            if isinstance(error, ValueError) or (isinstance(error, HTTPError) and error.code < 500):
                break
    raise MinicnnError(f"{url}: {cause}")


def _get(url: str, progress: Callable[[float], None]) -> bytes:
    request = Request(url, headers={"User-Agent": f"minicnn/{__version__}"})
    with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        size = int(response.headers.get("Content-Length") or 0)
        content = bytearray()
        while piece := response.read(2**16):
            content += piece
            if max(size, len(content)) > LARGEST_FILE:
                raise ValueError(f"it is larger than {LARGEST_FILE >> 20} MiB, which no recording is")
            progress(len(content) / size if size else 0)
    if len(content) < size:
        raise ConnectionError(f"the connection closed after {len(content):,} of {size:,} bytes")
    return bytes(content)
