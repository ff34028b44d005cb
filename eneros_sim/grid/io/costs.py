"""One price for each unit of a pandapower net: the mean slope of its cost over its range."""

from typing import Any

import numpy as np
import pandas as pd

_OTHER_TERMS = "^(cp0|cp2|cq|redispatch)"


def unit_costs(net: Any, table: str, units: Any) -> Any:
    """`cost_per_mwh` by unit, and as `has_cost_curve` whether the file says more than that one price."""
    limits_mw = units.reindex(columns=["min_p_mw", "max_p_mw"]).astype(float)
    limits_mw = limits_mw.where(limits_mw.abs() < 1e6)
    terms = net.poly_cost[net.poly_cost.et == table].drop_duplicates("element").set_index("element")
    terms = terms.reindex(units.index)
    price = terms.cp1_eur_per_mw + terms.cp2_eur_per_mw2.fillna(0.0) * limits_mw.sum(axis=1)
    has_curve = (terms.filter(regex=_OTHER_TERMS).select_dtypes("number").abs() > 0).any(axis=1)

    pieces = net.pwl_cost[(net.pwl_cost.et == table) & net.pwl_cost.element.isin(units.index)]
    for row in pieces.drop_duplicates(["element", "power_type"]).itertuples():
        unit, segments = int(row.element), cost_segments(row.points)
        if row.power_type == "q":
            has_curve[unit] = True
        elif segments is not None:
            price[unit] = np.nan_to_num(price[unit]) + _mean_slope(segments, *limits_mw.loc[unit])
            has_curve[unit] |= np.ptp(segments[:, 2]) > 0
    return pd.DataFrame({"cost_per_mwh": price, "has_cost_curve": has_curve})


def cost_segments(points: Any) -> Any:
    """A `pwl_cost` as rows of from MW, to MW and price; None if it is not that."""
    try:
        segments = np.array(points, float).reshape(len(points), 3)
    except (OverflowError, TypeError, ValueError):
        return None
    widths_mw = segments[:, 1] - segments[:, 0]
    return segments if np.isfinite(segments).all() and (widths_mw >= 0).all() and widths_mw.any() else None


def _mean_slope(segments: Any, min_mw: float, max_mw: float) -> float:
    """A missing minimum is 0. A unit with no range takes the mean over all the segments."""
    within_mw = segments[:, :2].clip(np.nan_to_num(min_mw), np.nan_to_num(max_mw, nan=np.inf))
    widths_mw = np.diff(within_mw if np.diff(within_mw).any() else segments[:, :2])[:, 0]
    return float(np.average(segments[:, 2], weights=widths_mw))
