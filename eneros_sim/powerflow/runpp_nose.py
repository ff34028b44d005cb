"""A starting point for `runpp` near the nose of the voltage curve.

Governors and load damping carry a grid a little further than one slack can, so `runpp` may miss a steady state that
exists. Started at that state, it confirms it. Nothing found here is reported unless it does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pandapower.pypower.dSbus_dV import dSbus_dV
from scipy import sparse
from scipy.sparse.linalg import spsolve

from eneros_sim.arrays import Bools, Complexes, Floats, Ints

_STEPS = 20
_LONGEST_STEP = 0.2  # in radians, and in per unit
_LONGEST_STEP_HZ = 1.0
_NUDGE_HZ = 1e-6
_TOLERANCE_PU = 1e-10


def seek_balance(
    model: Any, copy: Ints, island: Ints, droops: Bools, gain_pu: Callable[[Floats], Floats]
) -> tuple[Bools, Complexes, Floats]:
    """Newton's method on v conj(Y v) = S + gain(x), where x is a shift in the frequency of each island that droops.

    `model` is pandapower's internal one, and all else is by its buses. So are the results: whether the bus's copy
    converged, its voltage, and x.
    """
    voltage, shift_hz = model["V"].copy(), np.zeros(len(copy))
    references = model["ref"][droops[model["ref"]]]
    members = sparse.csr_array(island[:, None] == island[references], dtype=float)
    angles, sizes = np.r_[model["pv"], model["pq"]], model["pq"]
    balances = np.r_[angles, references]
    for _ in range(_STEPS):
        gain = gain_pu(shift_hz)
        error = voltage * np.conj(model["Ybus"] @ voltage) - model["Sbus"] - gain
        errors = np.r_[error.real[balances], error.imag[sizes]]
        converged = _largest(np.r_[copy[balances], copy[sizes]], errors) < _TOLERANCE_PU
        if converged.all():
            break
        slope = (gain - gain_pu(shift_hz + _NUDGE_HZ)) / _NUDGE_HZ + 1e-9  # regular, though every unit is saturated
        by_size, by_angle = dSbus_dV(model["Ybus"], voltage)
        columns = sparse.hstack([by_angle[:, angles], by_size[:, sizes], members.multiply(slope[:, None])], "csr")
        step = spsolve(sparse.vstack([columns[balances].real, columns[sizes].imag], "csc"), -errors)
        turn, growth = np.zeros((2, len(copy)))
        turn[angles], growth[sizes], island_hz = np.split(step, [len(angles), len(angles) + len(sizes)])
        scale = (~converged / np.maximum(1, _largest(copy, np.maximum(abs(turn), abs(growth))) / _LONGEST_STEP))[copy]
        voltage *= (1 + scale * growth / abs(voltage)) * np.exp(1j * scale * turn)
        shift_hz += (scale * (members @ island_hz)).clip(-_LONGEST_STEP_HZ, _LONGEST_STEP_HZ)
    return converged[copy], voltage, shift_hz


def _largest(copy: Ints, values: Floats) -> Floats:
    largest = np.zeros(copy.max() + 1)
    np.maximum.at(largest, copy, abs(values))
    return largest
