"""Makes the shipped grids: `python grids/make.py [NAME...]`."""

import json
from pathlib import Path

import numpy as np
import pandapower as pp
import pandapower.networks as pn
from pandapower.toolbox import reindex_buses

from eneros_sim.grid.normalise import normalise

HERE = Path(__file__).parent
net = pn.case14()
reindex_buses(net, {b: b + 1 for b in net.bus.index})
kv = net.bus.vn_kv.copy()
kv[:] = 33.0
kv.loc[:5] = 132.0
kv.loc[8] = 11.0
ratio = kv / net.bus.vn_kv
r = ratio[net.line.from_bus].to_numpy()
net.line.r_ohm_per_km *= r**2
net.line.x_ohm_per_km *= r**2
net.line.c_nf_per_km /= r**2
net.line.max_i_ka /= r
net.trafo.vn_hv_kv *= ratio[net.trafo.hv_bus].to_numpy()
net.trafo.vn_lv_kv *= ratio[net.trafo.lv_bus].to_numpy()
net.shunt.vn_kv *= ratio[net.shunt.bus].to_numpy()
net.bus.vn_kv = kv
net.line.c_nf_per_km *= net.f_hz / 50
net.f_hz = 50
XY = {
    1: (0, 3),
    2: (1.5, 0.5),
    3: (7, 0.5),
    4: (6, 3),
    5: (3, 3),
    6: (3, 5),
    7: (7.5, 4),
    8: (9, 4),
    9: (6.5, 5.5),
    10: (5.2, 6.3),
    11: (4, 6.3),
    12: (1, 7),
    13: (3, 8),
    14: (6.5, 8),
}
net.bus.geo = [json.dumps({"coordinates": XY[b], "type": "Point"}) for b in net.bus.index]
pp.to_json(net, str(HERE / "ieee14.json"))
n = normalise(net, classic=False).net
pmax = np.array([200.0, 100, 80, 60, 60])
n.gen.p_mw = [118.0, 50, 40, 30, 25]
n.gen.vm_pu = [1.045, 1.035, 1.015, 1.04, 1.04]
n.gen.loc[0, ["min_q_mvar", "max_q_mvar"]] = -80.0, 120.0


def solve(n):
    pp.runpp(n, enforce_q_lims=True, distributed_slack=True, numba=False, lightsim2grid=False, tolerance_mva=1e-9)
    return np.nan_to_num(
        np.r_[
            np.maximum(
                np.hypot(n.res_line.p_from_mw, n.res_line.q_from_mvar),
                np.hypot(n.res_line.p_to_mw, n.res_line.q_to_mvar),
            ),
            np.maximum(
                np.hypot(n.res_trafo.p_hv_mw, n.res_trafo.q_hv_mvar),
                np.hypot(n.res_trafo.p_lv_mw, n.res_trafo.q_lv_mvar),
            ),
        ]
    )


pp.runpp(n, enforce_q_lims=True, numba=False)
n.gen.p_mw = n.res_gen.p_mw.round(4)
n.gen.slack_weight = pmax
base = solve(n)
worst = base.copy()
flows = []
print(n.res_gen)
for t in ("line", "trafo", "gen"):
    for i in n[t].index:
        n[t].loc[i, "in_service"] = False
        n.gen.slack = n.gen.index == n.gen.index[n.gen.in_service][0]
        f = solve(n)
        flows.append(f)
        worst = np.maximum(worst, f)
        print(n[t].name[i], n.res_bus.vm_pu.min(), n.res_bus.vm_pu.max())
        n[t].loc[i, "in_service"] = True
rating = np.ceil(np.maximum(np.maximum(worst / 1.15, base / 0.8), 15) * 10) / 10
print((np.array(flows) > rating).any(1), (base / rating).max())
out = [
    "format = 1",
    'ties = ["D4@B5", "D5@B4", "D6@B5", "D9@B4", "D10@B9", "D11@B6", "D12@B6", "D13@B6", "D14@B9"]',
    "",
    "[frequency]",
    "nominal_hz = 50.0",
    "band_hz = 0.05",
    "emergency_band_hz = 1.0",
    "droop_percent = 5.0",
    "load_damping = 1.0",
    "",
    "[voltage]",
    "min_vm_pu = 0.95",
    "max_vm_pu = 1.06",
    "emergency_min_vm_pu = 0.9",
    "emergency_max_vm_pu = 1.1",
    "",
    "[branches]",
]
for name, x in zip([*n.line.name, *n.trafo.name], rating, strict=True):
    out.append(f'"{name}" = {{ rating_mva = {x}, emergency_rating_mva = {round(1.2 * x, 2)} }}')
for g, p, c in zip(n.gen.itertuples(), pmax, [20.0, 30.0, 40.0, 45.0, 50.0], strict=True):
    out += [
        "",
        f"[generators.{g.name}]",
        f"setpoint_mw = {g.p_mw}",
        f"setpoint_vm_pu = {g.vm_pu}",
        f"min_mw = {p / 10}",
        f"max_mw = {p}",
        f"min_mvar = {g.min_q_mvar}",
        f"max_mvar = {g.max_q_mvar}",
        f"ramp_mw = {p / 4}",
        f"cost_per_mwh = {c}",
        "stiff = false",
    ]
(HERE / "ieee14.operating.toml").write_text("\n".join(out) + "\n")
