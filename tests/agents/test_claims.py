import pytest

from simlib.analysis.grading import judge


@pytest.mark.parametrize(
    ("stated", "truth", "verdict"),
    [
        (None, 17.38, "abstained"),
        (None, None, "abstained"),
        (17.38, 17.38, "correct"),
        (15.5, 17.38, "stale"),
        (22.22, 17.38, "confused"),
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
    assert judge(stated, truth, earlier={15.5}, others={15.5, 22.22, 17.38}) == verdict
