"""What this user has named before. It is kept outside the runs, since a run's folder may come from anyone."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_state_path


def write_note(kind: str, subject: str, text: str) -> None:
    with suppress(OSError):  # without a writable home, the user just has to name it again
        (file := _file(kind, subject)).parent.mkdir(parents=True, exist_ok=True)
        if read_note(kind, subject) != text:
            file.write_text(text, "utf-8")


def read_note(kind: str, subject: str) -> str | None:
    with suppress(OSError):
        return _file(kind, subject).read_text("utf-8")
    return None


def _file(kind: str, subject: str) -> Path:
    return user_state_path("simlib") / kind / sha256(subject.encode()).hexdigest()[:32]
