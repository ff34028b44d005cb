import copy
import math

import pandapower as pp
import pandapower.networks as networks
import pytest

from eneros_sim.analysis import outages
from eneros_sim.analysis.check import check
from eneros_sim.errors import InputError


def test_a_secure_grid_has_a_result_for_every_branch_and_unit():
    result = check("ieee14")
    assert (result.secure, result.violations, len(result.buses), len(result.contingencies)) == (True, [], 14, 25)


def test_classic_outages_agree_with_a_loop_over_runpp():
    net = networks.case9()
    net.load[["p_mw", "q_mvar"]] *= 1.6
    results = check(networks.case9(), classic=True, load_scale=1.6).contingencies
    verdicts = set()
    for line in net.line[net.line.from_bus != 0].itertuples():
        after = copy.deepcopy(net)
        after.line.loc[line.Index, "in_service"] = False
        try:
            pp.runpp(after, numba=False, lightsim2grid=False, max_iteration=30)
            overloaded = (after.res_line.loading_percent > 120).any()
            expected = "solved", not (overloaded or after.res_bus.vm_pu.min() < 0.85)
        except pp.LoadflowNotConverged:
            expected = "diverged", False
        result = results[f"L{line.from_bus}-{line.to_bus}"]
        assert (result.outcome, result.secure) == expected
        verdicts.add(expected)
    assert len(verdicts) == 3


def test_a_spur_s_load_is_lost_and_counts_unless_the_operating_data_list_it():
    listed, unlisted = check("ieee33"), check(networks.case33bw())
    assert (listed.secure, unlisted.secure) == (True, False)
    for spur in (listed.contingencies["L17-18"], unlisted.contingencies["L16-17"]):
        assert (spur.outcome, spur.secure, spur.unsecurable) == ("solved", False, True)
        assert spur.lost_load_mw == pytest.approx(0.09)
    assert "L18-33" not in listed.contingencies  # open


def test_a_collapse_is_an_answer_with_no_voltages():
    result = check("ieee14", load_scale=8)
    assert (result.outcome, result.secure, result.losses_mw) == ("diverged", False, None)
    assert {bus.vm_pu for bus in result.buses.values()} == {None}
    assert {outage.outcome for outage in result.contingencies.values()} == {"diverged"}


def test_losses_leave_out_what_load_damping_takes():
    assert 0 < check("ieee14", load_scale=1.1).losses_mw - check("ieee14").losses_mw < 2


def test_chunks_change_no_result_and_report_progress(monkeypatch):
    whole, seen = check("ieee30", load_scale=1.1), []
    monkeypatch.setattr(outages, "_CASES_IN_A_CHUNK", (16, 16))
    assert check("ieee30", load_scale=1.1, progress=lambda *counts: seen.append(counts)) == whole
    assert seen == [(15, 47), (30, 47), (45, 47), (47, 47)]


def test_both_engines_give_the_same_verdicts():
    fast, referee = (check("ieee14", load_scale=1.15, engine=engine).contingencies for engine in ("fast", "pandapower"))
    assert {outage.secure for outage in fast.values()} == {True, False}
    assert [outage.points for outage in fast.values()] == pytest.approx([o.points for o in referee.values()], abs=1e-3)


@pytest.mark.parametrize("options", [{"load_scale": -1}, {"load_scale": math.nan}, {"engine": "quick"}])
def test_a_bad_option_is_refused(options):
    with pytest.raises(InputError, match=r"load scale|unknown engine"):
        check("ieee14", **options)
