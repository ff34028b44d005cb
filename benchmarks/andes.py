"""RoCoF and nadir against ANDES, a full transient simulator: `python benchmarks/andes.py`.

It trips each unit of ANDES's IEEE 14-bus case, with the governors as they are and with little headroom. The same
loads, dispatch, inertia and governors then go through `eneros_sim.check`. It fails if a figure is too far off.
ANDES is under the GPL and is no dependency of ours, so run `pip install andes==2.0.0` first.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandapower as pp
import pandapower.networks as networks

import eneros_sim
from eneros_sim.grid.operating_data import SUFFIX, OperatingData, to_toml

BASE_MVA, NOMINAL_HZ, DROOP, TRIP_S, END_S = 100.0, 60.0, 0.05, 1.0, 16.0
UNITS = {
    "setpoint_mw": (81.43, 40.0, 40.0, 30.0, 35.0),
    "setpoint_vm_pu": (1.03, 1.03, 1.01, 1.03, 1.03),
    "inertia_mws": (400.0, 650.0, 500.0, 500.0, 500.0),
    "governor_lag_s": (0.05, 0.1, 0.1, 0.05, 0.05),
}
LOADS_MW = 21.7, 50.0, 47.8, 7.6, 15.0, 29.5, 9.0, 3.5, 6.1, 13.5, 20.0
LOADS_MVAR = 12.7, 25.0, 10.0, 1.6, 7.5, 16.6, 5.8, 1.8, 1.6, 5.8, 7.0
# Each unit's capacity, where it is not the case's own, and the share by which we may differ.
VARIANTS = {"as published": (None, 0.05), "saturated": ((95.0, 45.0, 45.0, 100.0, 45.0), 0.10)}


def simulated(unit, max_mw):
    """ANDES's RoCoF and nadir at the centre of inertia of the units that are left."""
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    andes = importlib.import_module("andes")  # only now, since this file has the same name
    andes.config_logger(stream_level=40)
    case = andes.load(andes.get_case("ieee14/ieee14_full.xlsx"), setup=False, no_output=True, default_config=True)
    vars(case.PQ.config).update(p2p=1, p2z=0, q2q=1, q2z=0)  # loads draw constant power, as ours do
    if max_mw:  # our droop is a share of a unit's capacity
        case.TGOV1.VMAX.v[:] = [mw / BASE_MVA for mw in max_mw]
        case.TGOV1.R.v[:] = [DROOP * BASE_MVA / mw for mw in max_mw]
    case.add("Toggle", {"model": "GENROU", "dev": case.GENROU.idx.v[unit], "t": TRIP_S})
    case.setup()
    case.PFlow.run()
    vars(case.TDS.config).update(tf=END_S, no_tqdm=1, criteria=0)  # the tripped rotor's angle must not end the run
    if not case.TDS.run():
        raise RuntimeError(f"ANDES did not finish the trip of unit {unit + 1}")
    left = np.arange(case.GENROU.n) != unit
    speed_pu = np.average(case.dae.ts.x[:, case.GENROU.omega.a[left]], axis=1, weights=case.GENROU.M.v[left])
    deviation_hz = (speed_pu - 1) * NOMINAL_HZ
    if deviation_hz[-1] == deviation_hz.min():
        raise RuntimeError(f"after the trip of unit {unit + 1}, frequency is still falling at the end of the run")
    return np.interp(TRIP_S + 0.5, case.dae.ts.t, deviation_hz) / 0.5, deviation_hz.min()


def checked(max_mw):
    """Our RoCoF and nadir, by unit. ANDES has the usual branches, with taps near 1 and a second capacitor."""
    net = networks.case14()
    net.load["p_mw"], net.load["q_mvar"], net.trafo["tap_step_percent"] = LOADS_MW, LOADS_MVAR, 0.323
    pp.create_shunt(net, net.bus.index[-1], -15.0)
    same = {"min_mw": 0.0, "min_mvar": -500.0, "max_mvar": 500.0, "turbine_lead_s": 1.0, "turbine_lag_s": 2.1}
    columns = UNITS | {"max_mw": max_mw or [BASE_MVA] * 5}  # as published, no valve opens as far as 100 MW
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.json")
        pp.to_json(net, str(path))
        names = eneros_sim.load_grid(path, classic=True).generators.names
        units = {
            name: same | {"stiff": False} | {field: values[at] for field, values in columns.items()}
            for at, name in enumerate(names)
        }
        frequency = {"nominal_hz": NOMINAL_HZ, "droop_percent": 100 * DROOP, "load_damping": 0.0}
        data = OperatingData.model_validate({"frequency": frequency, "generators": units})
        path.with_suffix(SUFFIX).write_text(to_toml(data), encoding="utf-8")
        outages = eneros_sim.check(path).contingencies
    return [(outages[name].rocof_hz_per_s, outages[name].nadir_hz) for name in names]


def main():
    failed = False
    print("| governors | unit | RoCoF in Hz/s: ANDES | ours | off by | nadir in Hz: ANDES | ours | off by |")
    for variant, (max_mw, most) in VARIANTS.items():
        for unit, ours in enumerate(checked(max_mw)):
            pairs = list(zip(simulated(unit, max_mw), ours, strict=True))
            cells = (f"{true:.4f} | {own:.4f} | {100 * (own / true - 1):+.1f} %" for true, own in pairs)
            print(f"| {variant} | {unit + 1} | {' | '.join(cells)} |", flush=True)
            failed |= any(not abs(own / true - 1) <= most for true, own in pairs)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
