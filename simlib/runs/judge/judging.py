"""One judge at work on some runs, under one set of limits."""

from collections.abc import Callable
from functools import partial
from itertools import count

import polars as pl

from simlib.agents.runtime import Runtime
from simlib.core.errors import InputError, Interrupted, Paused
from simlib.core.money import spend_text
from simlib.models import keys
from simlib.models.gateway import Gateway
from simlib.models.meter import Gate, Meter
from simlib.models.structured import ask, schema_tokens
from simlib.runs.checks import require_known_cost
from simlib.runs.forecast.amounts import Amounts, Estimate, one_call
from simlib.runs.judge.casebook import Casebook
from simlib.runs.judge.pieces import Piece
from simlib.runs.judge.questionnaire import Questionnaire
from simlib.runs.judge.settings import JudgeSettings
from simlib.runs.progress import progress_bar
from simlib.runs.results import Run
from simlib.store.journal import Recording

_MOST_MALFORMED_IN_A_ROW = 5
_ANSWER_TOKENS, _LONG_ANSWER_TOKENS, _THINKING_TOKENS = 30, 120, 2000
_WORDIER_TOKENIZER = 1.25
_TO_RESUME = "To resume, give the same command again. No piece is paid for twice."


class Judging:
    def __init__(self, runs: list[Run], settings: JudgeSettings) -> None:
        if not runs:
            raise InputError("There is no run to judge.")
        keys.refuse_secrets("model", settings.model)
        self._settings, self._form = settings, Questionnaire(settings)
        self._casebooks = [Casebook(run, self._form) for run in runs]
        self._left = [piece for casebook in self._casebooks for piece in casebook.left]
        self._meter, self._malformed_in_a_row = Meter(settings.limits), 0
        for charge in (charge for casebook in self._casebooks for charge in casebook.charges()):
            self._meter.add(charge, live=False)

    def estimate(self) -> Estimate:
        settings, schema = self._settings, schema_tokens(self._form.schema)
        sizes, questions = [self._form.request(piece).tokens for piece in self._left], len(settings.questions)
        low = [self._call(size, _ANSWER_TOKENS * questions) for size in sizes]
        longest = _LONG_ANSWER_TOKENS * questions + _THINKING_TOKENS
        high = [self._call(round(size * _WORDIER_TOKENIZER) + schema, longest) for size in sizes]
        assumption = (
            f"One call for each piece that is left. The high end allows for a wordier tokenizer, long answers and "
            f"{_THINKING_TOKENS:,} tokens of reasoning a call."
        )
        return Estimate.of(low, high, [assumption]).against(settings.limits, self._meter.spend, "judge")

    def finish(self, progress: bool = True) -> None:
        """Judge every piece that is left, or raise Paused."""
        model, done = self._settings.model, count(1)
        if self._left:
            model.api_key()
        require_known_cost(self._settings.limits, {"model": model})
        with progress_bar(progress) as update:

            def report() -> None:
                spend, number = spend_text(self._meter.spend.tokens, self._meter.spend.cost_usd), next(done)
                update(number, len(self._left), f"piece {number:,} of {len(self._left):,} | {spend}")

            try:
                for casebook in (casebook for casebook in self._casebooks if casebook.left):
                    self._work_through(casebook, report)
            except Paused as pause:
                raise Paused(pause.reason, _how_to_go_on(pause)) from None
            except KeyboardInterrupt:
                raise Interrupted(f"Stopped. {_TO_RESUME}") from None

    def labels(self) -> pl.DataFrame:
        query = "from labels where judge_id = ? order by agent_id, seq, question"
        return pl.concat(casebook.run.sql(query, [self._form.judge_id]) for casebook in self._casebooks)

    def summary(self) -> str:
        return "\n".join(self._summary_of(casebook.run) for casebook in self._casebooks)

    def _summary_of(self, run: Run) -> str:
        own = [self._form.judge_id]
        tokens, dollars = run.sql(
            """select coalesce(sum(total_tokens), 0)::bigint, if(count(cost_usd) = count(*), sum(cost_usd), null)
               from judge_calls where judge_id = ?""",
            own,
        ).row(0)
        questions = run.sql(
            """select question, count(*) filter (outcome = 'labelled'), count(*),
                   count(*) filter (outcome = 'bad_citation'), count(*) filter (outcome = 'malformed')
               from judge_answers where judge_id = ? group by 1 order by 1""",
            own,
        )
        lines = [f"{run.run_id}: model-labelled by {self._settings.model.shown_name} ({spend_text(tokens, dollars)})"]
        for question, labelled, total, refused, malformed in questions.iter_rows():
            unused = f"; not used: {refused:,} for a bad citation, {malformed:,} malformed" * bool(refused or malformed)
            lines.append(f"  {question}: in {labelled:,} of {total:,} pieces{unused}")
        return "\n".join(lines)

    def _call(self, sent: int, written: int) -> Amounts:
        model = self._settings.model
        return one_call(model.known_prices, sent, 0, min(written, model.output_cap or written))

    def _work_through(self, casebook: Casebook, report: Callable[[], None]) -> None:
        settings = self._settings
        with casebook.opened() as journal:
            gateway = Gateway(journal, self._meter, Gate(), settings.concurrency, [settings.model])
            runtime = Runtime(gateway, Recording(), {}, embedding_model="")
            runtime.concurrency = settings.concurrency
            try:
                runtime.concurrently([partial(self._judge, gateway, piece, report) for piece in casebook.left])
            finally:
                gateway.close()

    def _judge(self, gateway: Gateway, piece: Piece, report: Callable[[], None]) -> None:
        form = self._form
        if self._malformed_in_a_row >= _MOST_MALFORMED_IN_A_ROW:
            raise Paused(
                "malformed",
                f"{_MOST_MALFORMED_IN_A_ROW} answers in a row were malformed. Try another model or another "
                "model.structured_mode.",
            )
        findings = ask(gateway, form.request(piece), self._settings.model, form.schema, form.wording)[0]
        self._malformed_in_a_row = 0 if findings else self._malformed_in_a_row + 1
        for table, row in form.rows(piece, findings):
            gateway.journal.row(table, **row)
        report()


def _how_to_go_on(pause: Paused) -> str:
    cause = str(pause)
    if pause.reason == "context_overflow":  # its last line is advice for a run
        cause = cause.rpartition("\n")[0] + "\nSet a lower piece_tokens."
    return f"{cause}\n{_TO_RESUME}"
