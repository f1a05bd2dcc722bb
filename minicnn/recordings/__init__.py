"""Recordings as people save them: file -> columns -> chosen channels -> samples."""

from .folders import find_recordings
from .reading import Recording, Source, open_source, read

__all__ = ["Recording", "Source", "find_recordings", "open_source", "read"]
