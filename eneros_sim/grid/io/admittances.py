"""pandapower's own per-unit model of a normalised net, with every branch closed."""

import copy
from typing import Any, NamedTuple

import numpy as np
from pandapower.auxiliary import _init_runpp_options, _select_is_elements_numba
from pandapower.build_branch import _build_branch_ppc
from pandapower.build_bus import _build_bus_ppc, _calc_pq_elements_and_add_on_ppc, _calc_shunts_and_add_on_ppc
from pandapower.pd2ppc import _init_ppc
from pandapower.pypower.idx_brch import BR_STATUS
from pandapower.pypower.idx_bus import BS, GS, PD, QD
from pandapower.pypower.makeYbus import branch_vectors

from eneros_sim.arrays import Complexes
from eneros_sim.grid.io.net_tables import BRANCH_ENDS


class Admittances(NamedTuple):
    y_ff_pu: Complexes
    y_ft_pu: Complexes
    y_tf_pu: Complexes
    y_tt_pu: Complexes
    shunt_pu: Complexes
    fixed_injection_mva: Complexes


def with_default_options(net: Any) -> Any:
    """A shallow copy that holds the options of a plain `runpp`, which pandapower's model builders read."""
    net = copy.copy(net)
    _init_runpp_options(
        net,
        algorithm="nr",
        calculate_voltage_angles=True,
        init="flat",
        max_iteration="auto",
        tolerance_mva=1e-8,
        trafo_model="t",
        trafo_loading="power",
        enforce_p_lims=False,
        enforce_q_lims=False,
        check_connectivity=False,
        voltage_depend_loads=False,
        numba=False,
        lightsim2grid=False,
    )
    return net


def admittances(normalised: Any) -> Admittances:
    """Branches come in the order of `BRANCH_ENDS`, which is pandapower's."""
    net = with_default_options(normalised)
    net.load = net.load.iloc[:0]
    net["_is_elements"] = _select_is_elements_numba(net)
    ppc = _init_ppc(net)
    _build_bus_ppc(net, ppc)
    _build_branch_ppc(net, ppc)
    _calc_pq_elements_and_add_on_ppc(net, ppc)
    _calc_shunts_and_add_on_ppc(net, ppc)

    branch = ppc["branch"][: sum(len(net[table]) for table in BRANCH_ENDS)]
    branch[:, BR_STATUS] = 1
    with np.errstate(all="ignore"):  # the caller names a branch that has no finite admittance
        y_tt, y_ff, y_ft, y_tf = branch_vectors(branch, len(branch))
    bus = ppc["bus"][: len(net.bus)]
    shunt_pu = (bus[:, GS] + 1j * bus[:, BS]) / net.sn_mva
    return Admittances(y_ff, y_ft, y_tf, y_tt, shunt_pu, 0 - (bus[:, PD] + 1j * bus[:, QD]))
