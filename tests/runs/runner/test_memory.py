import gc
import tracemalloc

from eneros_sim.runs.storage.reader import read_episodes
from eneros_sim.scoring.records import compact_records
from tests.quick import evaluate
from tests.running import ONE


def test_nothing_of_an_episode_stays_in_memory_while_the_run_goes_on(out):
    alive = {}

    def progress(stage, done, total):
        if stage == "Episodes" and done in (10, 50):
            gc.collect()
            alive[done] = len(gc.get_objects())

    evaluate("mock", scenario=ONE, repeats=50, workers=1, out=out, progress=progress)
    assert alive[50] - alive[10] < 40


def test_the_summary_keeps_under_half_a_kilobyte_of_each_episode(clean_run):
    tracemalloc.start()
    try:
        kept = compact_records(episode for _ in range(100) for episode in read_episodes(clean_run.folder))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] / len(kept) < 500
    finally:
        tracemalloc.stop()
