"""One HTML file: the report, then each agent's transcript."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from simlib.runs.export.outgoing import Outgoing
from simlib.runs.export.report import report_html


def page(outgoing: Outgoing) -> bytes:
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = pages.from_string(Path(__file__).with_name("page.html.jinja").read_text("utf-8"))
    return template.render(run=outgoing, report=report_html(outgoing.run, outgoing.redact)).encode()
