import copy
import pickle

import numpy as np
import pytest

from eneros_sim.compiled import entry_point
from eneros_sim.physics.records import Record, Records, Sizes, field, joined
from eneros_sim.physics.state import Part, State


class Sample(Record):
    flag = field(bool)
    first = field(float, "bus")
    second = field(float, "load")
    marks = field(bool, "branch")
    count = field(int)
    both = joined(first, second, float)


@entry_point
def fill(samples):
    for env in range(len(samples)):
        sample = samples[env]
        sample.flag, sample.count = env == 1, len(sample.both) + env
        for at in range(len(sample.both)):
            sample.both[at] = 10 * env + at
        for at in range(len(sample.marks)):
            sample.marks[at] = at == env


@pytest.mark.parametrize(("buses", "loads", "branches"), [(2, 3, 5), (7, 0, 3), (1, 1, 9)])
def test_python_reads_what_a_kernel_wrote_whatever_the_sizes(buses, loads, branches):
    samples = Records(Sample, Sizes(buses, branches, 0, loads, 0, 0, 0), 3)
    fill(samples)
    assert samples.column("count").tolist() == [buses + loads + env for env in range(3)]
    assert (samples.column("marks") == np.eye(3, branches)).all()
    for each in (samples, samples.copy(), copy.deepcopy(samples), pickle.loads(pickle.dumps(samples))):
        assert [sample.flag for sample in each] == [False, True, False]
        assert each[2].first.tolist() == [20 + at for at in range(buses)]
        assert each[2].second.tolist() == [20 + buses + at for at in range(loads)]


def test_a_record_that_is_taken_out_is_a_value_and_a_wrong_length_is_refused():
    samples = Records(Sample, Sizes(2, 1, 0, 2, 0, 0, 0), 2)
    sample = samples[1]
    sample.first = [1, 2]
    assert sample.both.tolist() == [1, 2, 0, 0] and not samples.column("both").any()
    with pytest.raises(ValueError, match="shape"):
        sample.second = [1, 2, 3]
    with pytest.raises(IndexError):
        samples[2]


def test_a_copy_of_a_state_stands_apart_and_a_misspelt_field_is_an_error(screener):
    state = State.initial(screener.grid)
    state.put(Part())
    for twin in (state.copy(), copy.copy(state), copy.deepcopy(state), pickle.loads(pickle.dumps(state))):
        assert twin.digest() == state.digest()
        twin.imbalance_mw = 5
        assert state.imbalance_mw == 0
    with pytest.raises(AttributeError):
        state.imbalance = 5
