"""The builder of linear programs."""

import numpy as np
import pytest
from scipy import sparse

from eneros_sim.analysis.linear import LinearProgram, least_cost_moves


@pytest.mark.parametrize("matrix", [np.array, sparse.csr_array])
def test_duals_follow_the_rows_in_the_order_in_which_they_were_added(matrix):
    program = LinearProgram()
    outputs = program.variables([10.0, 30.0], high=100)
    balance = program.constrain((outputs, 1), low=80, high=80)
    line = program.constrain((outputs, matrix([[0.5, 0.0]])), high=25)
    x, duals = program.solve_with_duals()
    assert x[outputs] == pytest.approx([50, 30]) == program.solve()
    assert [*duals[balance], *duals[line]] == pytest.approx([30, -40])


def test_a_program_with_no_whole_solution_gives_none():
    program = LinearProgram()
    program.constrain((program.variables([1.0]), 2), low=1, high=1)
    assert program.solve() == pytest.approx([0.5])
    assert program.solve(integer=True) is None


def test_with_no_limit_only_a_move_that_pays_is_made():
    ones = np.ones(2)
    assert least_cost_moves(-ones, ones, ones, np.array([1.0, -1.0]), []) == pytest.approx([0, -1])
