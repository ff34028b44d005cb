from eneros_sim.scoring.records import EpisodeRecord
from eneros_sim.scoring.summary import results_of


def test_an_interval_ends_where_scores_do():
    # Unclipped, it is 20 ± 4.30 × 20: from -66 to 106 for the first three, and twice as wide for the second.
    def interval(scores):
        episodes = [
            EpisodeRecord(scenario=str(at), repeat=0, role="dispatch", event="LineTrip", element=str(at), score=score)
            for at, score in enumerate(scores)
        ]
        estimate = results_of(episodes).score
        return round(estimate.low), round(estimate.high)

    assert interval([0, 0, 60]) == (-66, 106)
    assert interval([-20, -20, 100]) == (-100, 110)
