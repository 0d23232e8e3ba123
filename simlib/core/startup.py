"""A quicker start for the processes that are simlib's own: the command, and the kernel that writes a report."""

import gc
import sys
import threading


def hurry_imports() -> None:
    # jsonschema would import this, and spend most of a second on a grammar that no notebook or chart needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    gc.set_threshold(50_000, 20, 50)  # the usual pace has the collector pass over each library many times as it loads


def prepare_kernel() -> None:
    """The engine that draws pictures starts while the first cells run."""
    import vl_convert

    hurry_imports()
    threading.Thread(target=vl_convert.vegalite_to_png, args=[{"mark": "point", "title": "-"}], daemon=True).start()
