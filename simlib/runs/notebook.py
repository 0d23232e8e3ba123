"""Both sides of papermill: executing a notebook, and finding its run from inside."""

import logging
import os
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from simlib.core.errors import InputError, Paused, SimlibError
from simlib.core.loading import is_import_path
from simlib.environments.params import RunParams
from simlib.environments.registry import STUDIES
from simlib.runs import api
from simlib.runs.bundle import ROOT, notebook_path
from simlib.runs.create import run_exists
from simlib.runs.notebook_parameters import notebook_parameters
from simlib.runs.params import find_study, load_params, require_flags
from simlib.runs.results import Run, load
from simlib.runs.stored import require_known_study
from simlib.store.folder import Folder, Location
from simlib.store.manifest import MANIFEST

REPORT = "report.ipynb"
_EXECUTING = "SIMLIB_EXECUTING"


def run_notebook(namespace: Mapping[str, Any], study: str | None = None) -> Run:
    """The run of a notebook's parameters; pass `globals()`. Running it again goes on with, or shows, the same run.

    With a `run_id`, or inside a run's folder, it only opens that run.
    """
    named = namespace.get("study")
    is_own = study is None and namespace.get("run_id") is None and isinstance(named, str) and is_import_path(named)
    settings = find_study(study or str(named), {}).params if study or is_own else RunParams
    known = [*settings.model_fields, "outputs", "run_id", "repeat", "moved"]
    values = notebook_parameters(namespace, known, "study")
    location, run_id, repeat = values.pop("outputs", None), values.pop("run_id", None), values.pop("repeat", 1)
    if run_id is not None or is_run_folder(Path.cwd()):
        return _reported_run(str(run_id), location)
    if study and values.setdefault("study", study) != study:
        raise InputError(f"study is {values['study']!r}, but this is the notebook of the {study} study.")
    if type(repeat) is not int or not 1 <= repeat <= 1_000_000:
        raise InputError("repeat must be a whole number from 1 to 1,000,000.")
    moved = values.pop("moved", False)
    require_flags(moved=moved)
    return api.run_once(load_params(values), Folder.outputs(location), repeat, moved)


def _reported_run(run_id: str, location: Location) -> Run:
    """The run beside the notebook comes first, since its folder may have been moved, renamed or mailed."""
    here = Path.cwd()
    if is_run_folder(here) and not is_being_written():
        return Run(Folder.outputs(here.parent), here.name)
    for place in (location, here, None):
        with suppress(InputError):  # a bucket that this machine cannot reach, say
            if run_exists(Folder.outputs(place), run_id):
                return load(run_id, outputs=place)
    raise InputError(
        f"There is no run {run_id[:120]} here or in {location or Folder.outputs()}. A report starts no run: "
        "put it in its run's folder, or set `outputs` to where that folder is."
    )


def is_run_folder(path: Path) -> bool:
    return (path / MANIFEST).is_file() and (path / "journal").is_dir()


def is_being_written() -> bool:
    """Whether simlib itself is executing this notebook, from a folder that has nothing to do with it."""
    return _EXECUTING in os.environ


def execute(name: str, parameters: Mapping[str, Any], report: Folder, pinned: str | None = None) -> None:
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
    kernel.kernel_spec.env[_EXECUTING] = name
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
        injected = [at for at, cell in enumerate(executed.cells) if "injected-parameters" in cell.metadata["tags"]]
        if pinned and injected:
            source = f"{pinned} = {parameters[pinned]!r}  # a report only reads"
            executed.cells.insert(injected[0] + 1, nbformat.v4.new_code_cell(source))  # type: ignore[no-untyped-call]
        try:
            report.write(nbformat.writes(executed).encode())  # type: ignore[no-untyped-call]
        except OSError as error:
            raise Paused("storage", f"Cannot write {report}: {error}.") from None


def _as_our_error(error: Any, name: str) -> SimlibError:
    if error.ename == "Paused":
        return Paused("storage", error.evalue)
    if error.ename in ("InputError", "RunBusy"):
        return InputError(error.evalue)
    is_copy = notebook_path(name) != ROOT / "notebooks" / name and error.ename in ("ImportError", "ModuleNotFoundError")
    advice = "\nIf it was copied from an older simlib, move it away and run: simlib init ." if is_copy else ""
    return SimlibError(f"{name} failed in cell {error.exec_count}: {error.ename}: {error.evalue}{advice}")


def write_report(run: Run) -> None:
    """Execute the study's notebook over a stored run. Its settings are passed only to be shown."""
    require_known_study(manifest := run.manifest)
    name = f"{manifest.study}.ipynb"
    has_own = manifest.study in STUDIES or (Path("notebooks") / name).is_file()
    # A parameter's name is written into a cell as code, so none is taken from the run's folder.
    names = (STUDIES[manifest.study].params if manifest.study in STUDIES else RunParams).model_fields
    parameters = {key: value for key, value in manifest.params.items() if key in names}
    parameters |= {"run_id": run.run_id, "outputs": str(run.outputs)}
    execute(name if has_own else "study.ipynb", parameters, run.folder / REPORT, pinned="run_id")
