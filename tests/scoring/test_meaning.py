import runpy
from pathlib import Path

import pytest

from eneros_sim.scoring.meaning import THRESHOLD, similarity

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "meaning.py"))


@pytest.mark.parametrize(
    ("sentence", "published"),
    [("That is a happy dog", 0.69458), ("That is a very happy person", 0.94292), ("Today is a sunny day", 0.25688)],
)
def test_similarities_are_those_of_hugging_faces_own_example(sentence, published):
    assert similarity(sentence, "That is a happy person") == pytest.approx(published, abs=1e-4)


def test_the_threshold_and_its_result_are_those_in_the_docs():
    assert BENCHMARK["best_threshold"](BENCHMARK["scored"]("choose")) == THRESHOLD
    assert BENCHMARK["correct"](BENCHMARK["scored"]("test"), THRESHOLD) == 24


@pytest.mark.parametrize("rationale", ["", " \n", "\ud800", "banana " * 100_000], ids=range(4))
def test_empty_broken_and_endless_rationales_match_nothing(rationale):
    assert -1 <= similarity(rationale, "The faulted line is isolated.") < THRESHOLD
