"""Executing a notebook through papermill, and storing it as a report that is fit to send."""

import ast
import logging
import tempfile
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from simlib.core.errors import InputError, Paused, SimlibError
from simlib.environments.params import RunParams
from simlib.environments.registry import STUDIES
from simlib.runs.bundle import ROOT, notebook_path
from simlib.runs.cells import study_notebook
from simlib.runs.results import Run
from simlib.runs.stored import require_known_study
from simlib.store.folder import Folder
from simlib.store.manifest import REPORT

EXECUTING = "SIMLIB_EXECUTING"
"""Set in the kernel of a notebook that simlib itself executes."""
_PREPARATION = "from simlib.core.startup import prepare_kernel; prepare_kernel()"
_OUTDATED = ("ImportError", "ModuleNotFoundError", "AttributeError")
_FOLDED = {"jupyter": {"source_hidden": True}}


def execute(
    name: str, parameters: Mapping[str, Any], report: Folder, outputs: Folder, pinned: str | None = None
) -> None:
    """Execute a notebook through papermill and store it as `report`. Ctrl-C interrupts its kernel.

    The `pinned` parameter also gets a cell of its own, which stays when papermill is given the report again.
    """
    import nbformat
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import KernelManager
    from nbclient.exceptions import DeadKernelError

    # The parameters are checked already, and the kernel's chatter is not the user's business.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    kernel = KernelManager(
        kernel_name="python3",
        # With no folders to search, python3 is the Python that runs this code.
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    assert kernel.kernel_spec
    # As a parameter, the outputs folder would be stored in the report.
    kernel.kernel_spec.env |= {EXECUTING: name, "SIMLIB_OUTPUTS": str(outputs)}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        draft = Path(scratch) / REPORT
        job = pool.submit(
            papermill.execute_notebook,
            notebook_path(name),
            draft,
            dict(parameters),
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            km=kernel,
            extra_arguments=["--log-level=ERROR", f"--IPKernelApp.exec_lines={_PREPARATION}"],
        )
        try:
            job.result()
        except KeyboardInterrupt:
            if kernel.has_kernel:
                kernel.interrupt_kernel()
                wait([job], timeout=12)
            raise
        except papermill.PapermillExecutionError as error:
            raise _as_our_error(error, name) from None
        except (DeadKernelError, RuntimeError) as error:
            raise SimlibError(f"The kernel that ran {name} died, so no report was written: {error}") from None
        except (nbformat.reader.NotJSONError, nbformat.ValidationError) as error:
            raise InputError(f"{notebook_path(name)} is not a notebook: {str(error)[:200]}") from None
        finally:
            if kernel.has_kernel:
                kernel.shutdown_kernel(now=True)
        executed = nbformat.read(draft, 4)  # type: ignore[no-untyped-call]
        executed.metadata.pop("papermill")  # it holds this machine's paths
        executed.cells = _for_readers(executed.cells, parameters, outputs)
        if pinned:
            at = next((at for at, cell in enumerate(executed.cells) if "injected-parameters" in cell.metadata.tags), -1)
            source = f"{pinned} = {parameters[pinned]!r}  # a report only reads"
            executed.cells.insert(at + 1, nbformat.v4.new_code_cell(source, metadata=_FOLDED))  # type: ignore[no-untyped-call]
        try:
            report.write(nbformat.writes(nbformat.from_dict(executed)).encode())  # type: ignore[no-untyped-call]
        except OSError as error:
            raise Paused("storage", f"Cannot write {report}: {error}.") from None


def _for_readers(cells: list[Any], parameters: Collection[str], outputs: Folder) -> list[Any]:
    """Without instructions for running it, overridden defaults, warnings, or this machine's paths."""
    kept = []
    for cell in cells:
        tags, shown = set(cell.metadata.tags), [out for out in cell.get("outputs", ()) if out.get("name") != "stderr"]
        if "parameters" in tags:
            cell.source = _without_assignments(cell.source, {*parameters, "repeat"})
        if cell.cell_type == "code":
            cell.outputs = _without_paths(shown, outputs)
            # Cells that show nothing are folded, and not dropped, since others may need what they define.
            cell.metadata |= _FOLDED if not shown else {}
        kept += [cell] if cell.source and "instructions" not in tags else []
    return kept


def _without_assignments(source: str, names: Collection[str]) -> str:
    with suppress(SyntaxError):  # IPython's magics, say
        steps = ast.parse(source).body
        own = [step for step in steps if not (isinstance(step, ast.Assign) and ast.unparse(step.targets[0]) in names)]
        return "\n".join(map(ast.unparse, own))
    return source


def _without_paths(value: Any, outputs: Folder) -> Any:
    """Of any JSON value."""
    if isinstance(value, Mapping):
        return {key: inner if key == "image/png" else _without_paths(inner, outputs) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_paths(inner, outputs) for inner in value]
    if isinstance(value, str) and "/" in value:
        for place, short in {str(outputs): "outputs", f"{Path.cwd()}/": "", f"{Path.home()}/": "~/"}.items():
            value = value.replace(place, short) if len(place) > 2 else value
    return value


def _as_our_error(error: Any, name: str) -> SimlibError:
    if error.ename == "Paused":
        return Paused("storage", error.evalue)
    if error.ename in ("InputError", "RunBusy"):
        return InputError(error.evalue)
    is_copy = notebook_path(name) != ROOT / "notebooks" / name and error.ename in _OUTDATED
    advice = "\nIf it was copied from an older simlib, move it away and run: simlib init ." if is_copy else ""
    return SimlibError(f"{name} failed in cell {error.exec_count}: {error.ename}: {error.evalue}{advice}")


def write_report(run: Run) -> None:
    """Execute the study's notebook over a stored run. Its settings are passed only to be shown."""
    require_known_study(manifest := run.manifest)
    # A parameter's name is written into a cell as code, so none is taken from the run's folder.
    names = (STUDIES[manifest.study].params if manifest.study in STUDIES else RunParams).model_fields
    parameters = {key: value for key, value in manifest.params.items() if key in names}
    parameters = _without_paths(parameters, run.outputs) | {"run_id": run.run_id}
    execute(study_notebook(manifest), parameters, run.folder / REPORT, run.outputs, pinned="run_id")
