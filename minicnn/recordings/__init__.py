"""Recordings as people save them: file -> columns -> chosen channels -> samples."""

from .reading import Recording, Source, open_source, read

__all__ = ["Recording", "Source", "open_source", "read"]
