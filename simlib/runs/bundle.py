"""The notebooks and presets that come with simlib."""

import shutil
from pathlib import Path

from simlib.core.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def notebook_path(name: str) -> Path:
    """The user's own copy in ./notebooks if there is one, else simlib's."""
    own = Path("notebooks") / name
    return own if own.is_file() else ROOT / "notebooks" / name


def copy_into(target: Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and presets. Returns the files copied, and those left alone because they were there."""
    copied, kept = [], []
    sources = [
        *(ROOT / "notebooks").glob("*.ipynb"),
        *(ROOT / "notebooks").glob("*.py"),
        *ROOT.glob("params/**/*.yaml"),
        *ROOT.glob("examples/*.py"),
    ]
    for source in sorted(sources):
        destination = target / source.relative_to(ROOT)
        if destination.exists():
            kept.append(destination)
            continue
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
            copied.append(Path(shutil.copyfile(source, destination)))
        except OSError as error:
            raise InputError(f"Cannot write {destination}: {error.strerror}.") from None
    return copied, kept
