"""The expected ways in which a command stops. Any other exception is a bug in simlib or in a plug-in."""

import traceback


class SimlibError(Exception):
    """An error whose message is written for the user."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows these lines in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class InputError(SimlibError, ValueError):
    """A setting, file, query or run id that cannot be used."""

    exit_status = 2


class RunBusy(InputError):
    """Another process owns the run."""


class DamagedRun(SimlibError):
    """A stored run whose files cannot be read."""


class UnreadableManifest(DamagedRun):
    """A run.json that is missing or broken. The journal can give it back."""

    def __init__(self, run_id: str, problem: str) -> None:
        super().__init__(run_id, problem)
        self.run_id, self.problem = run_id, problem

    def __str__(self) -> str:
        return f"{self.problem} `simlib replay {self.run_id}` rebuilds it from the journal."


class Diverged(SimlibError):
    """Today's code does not reproduce a journal."""


class Paused(SimlibError):
    """The run cannot go on now, for a reason that is not the agent's doing. It can be resumed."""

    exit_status = 3

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a line on how to go on."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class ToolError(Exception):
    """A refusal that goes back to the agent. Any other exception in a tool fails the run."""


def failure_text(error: BaseException) -> str:
    """A bug with the end of its traceback, which is where a plug-in's own lines are."""
    return "".join(traceback.format_exception(error, limit=-4, chain=False))[-2000:].strip()
