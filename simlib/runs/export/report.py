"""A run's report as HTML that runs nothing and fetches nothing."""

import base64
import tempfile
from typing import Any

from simlib.runs.export.redaction import Redaction
from simlib.runs.reports import write_report
from simlib.runs.results import Run
from simlib.store.folder import Folder
from simlib.store.manifest import REPORT, Manifest

_SHOWN_AS = ["image/png", "image/jpeg", "text/html", "text/markdown", "text/plain"]
_ACTIVE = "script, iframe, frame, object, embed, link, meta, base, form, audio, video, source, .anchor-link"
_LINKS = ("href", "src", "srcset", "xlink:href", "background")


class _WrittenElsewhere(Run):
    """The same run with another folder for its report, so that an export writes nothing into its own."""

    def __init__(self, run: Run, folder: Folder) -> None:
        super().__init__(run.outputs, run.run_id)
        self._run, self.folder = run, folder

    @property
    def manifest(self) -> Manifest:
        return self._run.manifest


def report_html(run: Run, redact: Redaction) -> str:
    """The notebook is executed afresh: a stored one may be out of date, or the work of whoever sent the run."""
    import nbformat
    from nbconvert import HTMLExporter

    with tempfile.TemporaryDirectory() as scratch:
        write_report(_WrittenElsewhere(run, Folder.outputs(scratch)))
        notebook = nbformat.read(f"{scratch}/{REPORT}", 4)  # type: ignore[no-untyped-call]
    notebook.metadata.pop("widgets", None)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        # Warnings are about the machine, not about the run.
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in (output for output in cell.outputs if "data" in output):
            output.metadata["alt"] = output.data.get("text/plain", "").partition("\n")[0] or "A picture"
            output.data = _one_form(output.data, redact)
    exporter = HTMLExporter(  # type: ignore[no-untyped-call]
        template_name="basic", exclude_input=True, exclude_input_prompt=True, exclude_output_prompt=True
    )
    return _inert(exporter.from_notebook_node(notebook)[0], redact)


def _one_form(forms: dict[str, Any], redact: Redaction) -> dict[str, Any]:
    """A chart is a picture, and is drawn again if its labels hold something to take out."""
    for spec in (spec for kind, spec in forms.items() if kind.startswith("application/vnd.vegalite")):
        if (cleaned := redact(spec)) != spec or "image/png" not in forms:
            import vl_convert

            return {"image/png": base64.b64encode(vl_convert.vegalite_to_png(cleaned, allowed_base_urls=[])).decode()}
    return next(({kind: forms[kind]} for kind in _SHOWN_AS if kind in forms), {})


def _inert(html: str, redact: Redaction) -> str:
    from bs4 import BeautifulSoup

    soup = BeautifulSoup(html, "html.parser")
    for element in soup.select(_ACTIVE):
        element.extract()
    for text in soup.find_all(string=True):
        if (cleaned := redact(str(text))) != text:
            text.replace_with(cleaned)
    for element in soup.find_all():
        for name, value in list(element.attrs.items()):
            if name.startswith("on") or (name in _LINKS and not str(value).startswith(("#", "data:image/"))):
                del element[name]
            elif name not in _LINKS:
                element[name] = redact(value)
    return str(soup)
