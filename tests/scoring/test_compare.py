from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from eneros_sim.scoring.compare import ComparedRun, mismatches, pairs, ranked, why_unranked
from eneros_sim.scoring.records import EpisodeRecord

SETUP = {"suite": "s", "suite_hash": "aaa", "scoring_version": 1, "budget": 3, "gateway": "enforce", "errors": 0}
BASE = np.random.default_rng(0).uniform(0, 90, 30)
NOISE = np.random.default_rng(1).normal(0, 4, (2, 30))


def records(scores, **fields):
    fields = {"repeat": 0, "role": "dispatch", "event": "LineTrip", "nothing_cost": 50, "reference_cost": 5} | fields
    return [EpisodeRecord(scenario=f"s{at}", element=f"L{at}", score=each, **fields) for at, each in enumerate(scores)]


def entrant(episodes, /, **setup):
    return ComparedRun.of(SimpleNamespace(**SETUP | setup), episodes)


def by_score(**runs):
    return [pair for pair in pairs(runs) if pair.measure == "score"]


def test_pairing_finds_a_small_steady_lead_as_a_paired_t_test_does():
    better = BASE + 3 + NOISE[0]
    [pair] = by_score(a=entrant(records(better)), b=entrant(records(BASE)[::-1]))
    assert pair.scenarios == 30 and pair.difference.significant
    assert pair.difference.p_value == pytest.approx(ttest_rel(better, BASE).pvalue)


def test_repeats_are_averaged_and_lost_episodes_are_left_out():
    twice = [*records(BASE + 10), *records(BASE - 4, repeat=1), *records(BASE * 0, repeat=2, error="down")]
    [pair] = by_score(a=entrant(twice), b=entrant(records(BASE[:12])))
    assert (pair.scenarios, pair.difference.mean) == (12, pytest.approx(3))


def test_three_runs_are_adjusted_by_holms_method():
    runs = {"a": BASE + 3 + NOISE[0], "b": BASE + 1 + NOISE[1], "c": BASE}
    found = by_score(**{name: entrant(records(scores)) for name, scores in runs.items()})
    raw = np.array([ttest_rel(runs[pair.first], runs[pair.second]).pvalue for pair in found])
    expected = np.minimum(np.maximum.accumulate(np.sort(raw) * [3, 2, 1]), 1)
    assert [found[at].difference.p_value for at in raw.argsort()] == pytest.approx(expected)


def test_across_suites_an_id_pairs_only_if_the_problem_is_the_same():
    ours = entrant(records(BASE))
    [subset] = by_score(a=ours, b=entrant(records(BASE[:8]), suite_hash="bbb"))
    [namesakes] = by_score(a=ours, b=entrant(records(BASE, nothing_cost=70), suite_hash="bbb"))
    assert (subset.scenarios, namesakes.scenarios, namesakes.difference) == (8, 0, None)


@pytest.mark.parametrize(
    ("setup", "named"),
    [
        ({"suite_hash": "bbb"}, "The suite differs: a has s (hash aaa); b has s (hash bbb)."),
        ({"scoring_version": 2}, "The scoring version differs: a has 1; b has 2."),
        ({"budget": 0}, "The budget differs: a has 3; b has 0."),
        ({"gateway": "monitor"}, "The gateway mode differs: a has enforce; b has monitor."),
        ({"errors": 2}, "b lost 2 episodes."),
    ],
)
def test_each_mismatch_is_named(setup, named):
    assert mismatches({"a": entrant([]), "b": entrant([], **setup)}) == [named]
    assert mismatches({"a": entrant([]), "b": entrant([])}) == []


def run(scores, **setup):
    means = {"score": SimpleNamespace(mean=np.mean(scores)), "resolved_share": SimpleNamespace(mean=0.5)}
    return entrant(records(scores), **{"episodes": len(scores)} | means | setup)


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (run([90, 90], errors=3, episodes=5), "played 2 of 5 episodes"),
        (run([90, 90], suite_hash="first two"), "played 2 of 5 scenarios"),
        (run([90] * 5, scoring_version=0), "scoring version 0"),
        (run([90] * 5, suite_hash="a"), "another suite"),
    ],
)
def test_a_run_that_did_not_play_the_same_has_no_rank_however_well_it_did(other, why):
    runs = {"other": other, "weak": run([10] * 5), "strong": run([90, 90, 20, 20, 20])}
    assert list(ranked(runs)) == ["strong", "weak", "other"]
    assert why_unranked(runs) == {"other": why}


def test_two_short_runs_do_not_outrank_the_one_that_played_everything():
    runs = {"a": run([90, 90], suite_hash="two"), "b": run([80, 80], suite_hash="two"), "full": run([10] * 5)}
    assert list(ranked(runs)) == ["full", "a", "b"]
