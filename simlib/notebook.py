"""Both sides of papermill: executing a notebook, and reading its parameters from inside."""

import ast
import logging
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from simlib import api
from simlib.bundle import notebook_path
from simlib.creation import check_keys, check_params, new_run_id, run_exists
from simlib.display.progress import describe, progress_bar
from simlib.environments.study import RunParams
from simlib.errors import InputError, Paused, SimlibError
from simlib.results import Run, load
from simlib.store.folder import Folder, Location
from simlib.store.manifest import Manifest
from simlib.studies import STUDIES

REPORT = "report.ipynb"


def notebook_parameters(namespace: Mapping[str, Any], declared: list[str]) -> dict[str, Any]:
    """The declared variables, and all that papermill injected: it only warns of a name that it does not know."""
    names = [name for name in declared if name in namespace]
    for cell in namespace.get("In", ()):
        if cell.startswith("# Parameters\n"):
            names += [ast.unparse(line.targets[0]) for line in ast.parse(cell).body if isinstance(line, ast.Assign)]
    return {name: namespace.get(name) for name in names}


def run_notebook(namespace: Mapping[str, Any], study: str) -> Run:
    """Run a study with a notebook's parameters; pass `globals()`. If `run_id` names a stored run, open that instead."""
    values = notebook_parameters(namespace, [*STUDIES[study].params.model_fields, "outputs", "run_id"])
    outputs, run_id = Folder.outputs(values.pop("outputs", None)), values.pop("run_id", None)
    if values.setdefault("study", study) != study:
        raise InputError(f"study is {values['study']!r}, but this is the notebook of the {study} study.")
    if run_id is not None and (run_exists(outputs, str(run_id)) or not namespace.get("start_run")):
        return load(str(run_id), outputs=outputs)
    values.pop("start_run", None)
    return api.run(values, outputs=outputs, run_id=run_id)


def execute(
    name: str, parameters: Mapping[str, Any], report: Folder, on_tick: Callable[[], None] = lambda: None
) -> None:
    """Execute a notebook through papermill and store it as `report`. Ctrl-C interrupts its kernel."""
    import papermill
    from jupyter_client.manager import KernelManager

    # The parameters are checked already, and the kernel's chatter is not the user's business.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    kernel = KernelManager(kernel_name="python3", client_class="jupyter_client.asynchronous.AsyncKernelClient")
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
            extra_arguments=["--log-level=ERROR"],
        )
        try:
            while not wait([job], timeout=0.25).done:
                on_tick()
            job.result()
        except KeyboardInterrupt:
            if kernel.has_kernel:
                kernel.interrupt_kernel()
                wait([job], timeout=12)
            raise
        except papermill.PapermillExecutionError as error:
            raise _as_our_error(error, name) from None
        finally:
            if kernel.has_kernel:
                kernel.shutdown_kernel(now=True)
        try:
            report.write(draft.read_bytes())
        except OSError as error:
            raise Paused("storage", f"Cannot write {report}: {error}.") from None


def _as_our_error(error: Any, name: str) -> SimlibError:
    if error.ename == "Paused":
        return Paused("storage", error.evalue)
    if error.ename in ("InputError", "RunBusy"):
        return InputError(error.evalue)
    return SimlibError(f"{name} failed in cell {error.exec_count}: {error.ename}: {error.evalue}")


def write_report(run: Run) -> None:
    """Execute the study's notebook over a stored run."""
    parameters = {"run_id": run.run_id, "outputs": str(run.outputs)}
    execute(f"{run.manifest.study}.ipynb", parameters, run.folder / REPORT)


def run_through_notebook(params: RunParams, outputs: Location) -> Run:
    """Run a study inside its notebook, and show its progress here."""
    check_params(params)
    check_keys(params)
    run = Run(Folder.outputs(outputs), new_run_id(params.study))
    parameters = params.model_dump(mode="json") | {"outputs": str(run.outputs), "run_id": run.run_id, "start_run": True}
    with progress_bar() as update:

        def show_progress() -> None:
            if run_exists(run.outputs, run.run_id):
                done, total, text = describe(manifest := Manifest.read(run.folder))
                update(done, total, "writing the report" if manifest.status == "finished" else text)

        try:
            execute(f"{params.study}.ipynb", parameters, run.folder / REPORT, show_progress)
        except SimlibError:
            if run_exists(run.outputs, run.run_id):
                print(repr(run))  # whatever went wrong, the run is stored
            raise
    return run
