import polars as pl
import pytest

from simlib.analysis.grading import Exposure, judge_figure

NO_REPLIES = pl.DataFrame(schema={"source": str, "history": str, "seq": int, "stated_number": float})
ABOUT = {"history": "ann", "agent_id": "ann", "text": None}
SHOWN = [
    {"subject": "this", "field": "cpm", "value": 15.5},
    {"subject": "this", "field": "limit", "value": 19.25},
    {"subject": "gone", "field": "cpm", "value": 33.33},
    {"subject": "that", "field": "cpm", "value": 22.22},
    {"subject": "that", "field": "cpm", "value": 17.83},
    {"subject": "later", "field": "cpm", "value": 44.44},
]


def graded(stated, truth, shown=SHOWN, shown_before=5, view_from=3):
    exposure = Exposure(
        pl.DataFrame([ABOUT | row | {"number": at, "seq": at} for at, row in enumerate(shown)]), NO_REPLIES
    )
    statement = ABOUT | {"subject": "this", "field": "cpm", "shown_before": shown_before, "view_from": view_from}
    statement |= {"seq": shown_before, "source": "record", "control": None}
    return judge_figure(statement | {"parsed": True, "stated_number": stated, "true_number": truth}, exposure)


@pytest.mark.parametrize(
    ("stated", "truth", "verdict"),
    [
        (None, 17.38, "abstained"),
        (None, None, "abstained"),
        (17.38, 17.38, "correct"),
        (15.5, 17.38, "stale"),
        (22.22, 17.38, "confused"),
        (19.25, 17.38, "confused"),
        (33.33, 17.38, "fabricated"),
        (44.44, 17.38, "fabricated"),
        (22.22, None, "confused"),
        (1738, 17.38, "distorted"),
        (0.01738, 17.38, "distorted"),
        (17.4, 17.38, "distorted"),
        (17, 17.38, "distorted"),
        (17.83, 17.38, "distorted"),
        (71.38, 17.38, "distorted"),
        (320_000, 317_412, "distorted"),
        (317_400, 317_412, "distorted"),
        (371_412, 317_412, "distorted"),
        (20, 17.38, "fabricated"),
        (17.39, 17.38, "fabricated"),
        (-17.38, 17.38, "fabricated"),
        (1e308, 17.38, "fabricated"),
        (0, 0.5, "fabricated"),
        (3, 2, "fabricated"),
        (5, 0, "fabricated"),
        (9.99, None, "fabricated"),
    ],
)
def test_verdicts(stated, truth, verdict):
    assert graded(stated, truth)["verdict"] == verdict


def test_a_round_guess_has_the_chance_of_round_figures():
    whole_dollars = [{"subject": "that", "field": "cpm", "value": float(dollars)} for dollars in range(1, 60)]
    assert graded(25.0, 77.77, whole_dollars, 59, 0) == {"verdict": "confused", "confused_by_chance": 1}
    assert graded(25.43, 77.77, whole_dollars, 59, 0) == {"verdict": "fabricated", "confused_by_chance": 0}
