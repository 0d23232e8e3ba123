"""Prompt files as strict templates."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


class Prompts:
    """The templates in the `prompts` folder beside a module."""

    def __init__(self, module_file: str) -> None:
        loader = FileSystemLoader(Path(module_file).parent / "prompts")
        self._templates = Environment(
            loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, auto_reload=False
        )

    def __call__(self, template: str, /, **values: object) -> str:
        return self._templates.get_template(f"{template}.jinja").render(values).strip()
