"""A home for Gemini CLI that mirrors the user's, with other settings.

Its way of signing in and its compaction limit can be set only in a file, and the user's is not ours to edit. The mirror
outlives the launch, so whatever Gemini CLI first writes there is not lost.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from pointsman.config import files, home
from pointsman.launch.setup import merged, read_settings

_SETTINGS = "settings.json"
_NOT_MIRRORED = (_SETTINGS, "oauth_creds.json", "google_accounts.json")
_BESIDE = (".agents", ".env")


def prepare(environ: Mapping[str, str], settings: Mapping[str, Any]) -> str:
    real = Path(environ.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    mirror = (home(environ) / "gemini").absolute()
    document = merged(read_settings(real / ".gemini" / _SETTINGS), settings)
    with files.locked(path := mirror / ".gemini" / _SETTINGS):
        files.save(path, msgspec.json.encode(document))
        for link in (*mirror.iterdir(), *path.parent.iterdir()):
            if not link.exists():
                link.unlink(missing_ok=True)
        for entry in (*(real / ".gemini").glob("*"), *(real / name for name in _BESIDE)):
            if entry.name not in _NOT_MIRRORED and entry.exists():
                with suppress(OSError):  # It is there already, or Windows allows no links.
                    (mirror / entry.relative_to(real)).symlink_to(entry, entry.is_dir())
    return os.fspath(mirror)
