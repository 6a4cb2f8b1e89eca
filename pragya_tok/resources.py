"""The hand-written parts of a Hub repo: inside the package once installed, and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
HUB_FILES = _PACKAGE / "hub_files" if (_PACKAGE / "hub_files").is_dir() else _PACKAGE.parent / "hub_files"
