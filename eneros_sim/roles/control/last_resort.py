"""The expert's load shedding, for an overload that redispatch has not cleared."""

from eneros_sim.analysis.linear import round_to_step
from eneros_sim.observation.situation import Situation
from eneros_sim.roles.control.expert.redispatch import redispatch
from eneros_sim.safety.actions import Action, LoadShed

_MARGIN_PERCENT = 0.5
_MOST_SHOWN = 2  # a prompt lists the loads that bear on this many violations


def shedding(situation: Situation) -> list[Action]:
    """Take off the least of the load that bears most on each overload, and as much generation with it."""
    loads = {load.name: load for load in situation.loads}
    more_mw: dict[str, float] = {}
    for violation in situation.violations[:_MOST_SHOWN]:
        excess = violation.value - violation.limit + _MARGIN_PERCENT
        excess += sum(violation.per_mw_shed.get(name, 0.0) * mw for name, mw in more_mw.items())
        if violation.kind == "thermal" and violation.per_mw_shed and excess > 0:
            name, effect = next(iter(violation.per_mw_shed.items()))
            if name in loads:
                more_mw[name] = min(more_mw.get(name, 0.0) - excess / effect, loads[name].served_mw)
    if not more_mw:
        return []
    sheds = [
        LoadShed(load=name, p_mw=round_to_step(loads[name].shed_mw + mw, 0, loads[name].p_mw, situation.unit_mw / 10))
        for name, mw in more_mw.items()
    ]
    if len(situation.islands) != 1:
        return [*sheds]
    (island,) = situation.islands
    lighter = island.model_copy(update={"shortfall_mw": island.shortfall_mw - sum(more_mw.values())})
    return [*sheds, *redispatch(situation.model_copy(update={"islands": [lighter]}), 0.0)]
