"""Violations, each with the controls that bear most on it."""

from collections.abc import Collection

import numpy as np

from eneros_sim.analysis.findings import breaches, describe_reading, shown_value
from eneros_sim.analysis.moves import Move, busbar_moves, moved, switching_moves, troubled_substations
from eneros_sim.analysis.screen import PRESENT_ONLY, Screen, Screener
from eneros_sim.analysis.sensitivity import Lever, Quantity, levers, sensitivities
from eneros_sim.arrays import Floats
from eneros_sim.grid.model import Grid, Table
from eneros_sim.observation.situation import SwitchingOption, Violation
from eneros_sim.safety.actions import SetBusbar, SwitchToggle
from eneros_sim.safety.devices import actions_of, lever_range
from eneros_sim.safety.gateway import Gateway

_MOST_EXPLAINED = 8
_MOST_EACH_WAY = 4
_MOST_LOADS = 2
_MOST_PLANTS = 8
_MOST_OPTIONS = 3
_MOST_SPLITS_JUDGED = 16
_NEGLIGIBLE_SHARE = 0.02
_NEGLIGIBLE_POINTS = 0.005
_LEAST_RELIEF_POINTS = 0.02


def violations(screener: Screener, screen: Screen, allowed: Collection[type]) -> list[Violation]:
    """Worst first. The worst few thermal and voltage ones say what bears on them; frequency needs no such help."""
    found = breaches(screener, screen, emergency=False)
    explained = [reading for reading, finding in found.items() if finding.kind != "frequency"][:_MOST_EXPLAINED]
    bearing: dict[int, dict[str, object]] = {}
    if explained:
        steady = _with_setpoints_at_outputs(screener, screen)
        controls = levers(screener, steady)
        effects = sensitivities(screener, steady, controls, PRESENT_ONLY, np.array(explained))
        options = _helpful_moves(screen, allowed)
        for column, reading in enumerate(explained):
            finding = found[reading]
            assert finding.value is not None and finding.limit is not None
            shown = effects[:, column] * describe_reading(screener.grid, reading)[2]
            relief = float(np.sign(finding.limit - finding.value))
            bearing[reading] = _strongest(
                screen, controls, shown, relief, abs(finding.value - finding.limit) / finding.points
            )
            bearing[reading]["switching"] = _options_for(screener.grid, reading, finding.value, relief, options)
    return [
        Violation.model_validate({**vars(finding), "text": str(finding), **bearing.get(reading, {})})
        for reading, finding in found.items()
    ]


def _with_setpoints_at_outputs(screener: Screener, screen: Screen) -> Screen:
    """The same flows with no governor pushed past its limit, so that every unit answers to its set-point."""
    state, flows, grid = screen.state.copy(), screen.flows(), screener.grid
    governed = state.unit_closed & screen.live[state.unit_bus] & ~grid.generators.stiff
    state.setpoint_mw[governed] = flows.generator_mw[governed]
    steady = screener.screen(state, near=screen, outages=PRESENT_ONLY)
    return steady if steady.solved else screen


def _strongest(
    screen: Screen, controls: list[Lever], effects: Floats, relief: float, point: float
) -> dict[str, object]:
    """`relief` is the sign of a change that helps, and `point` the size of one that is worth a point."""
    grid, state = screen.screener.grid, screen.state

    def of(quantity: str, names: tuple[str, ...], scale: float = 1.0) -> list[tuple[str, float]]:
        pairs = zip(controls, effects.tolist(), strict=True)
        named = [(names[lever.element], effect * scale) for lever, effect in pairs if lever.quantity == quantity]
        least = _NEGLIGIBLE_SHARE * max((abs(effect) for _, effect in named), default=0.0) + 1e-6
        return sorted((pair for pair in named if abs(pair[1]) > least), key=lambda pair: -relief * pair[1])

    def both_ends(pairs: list[tuple[str, float]]) -> dict[str, float]:
        return dict(pairs[:_MOST_EACH_WAY] + pairs[-_MOST_EACH_WAY:])

    def most_able(quantity: Quantity, table: Table, most: int, scale: float = 1.0) -> dict[str, float]:
        """These may be many and small, so they rank by what their whole range can do."""
        named, able = dict(of(quantity, table.names, scale)), {}
        for name, effect in named.items():
            lever = Lever(quantity, table.index[name])
            rise, (low, high) = relief * effect * scale, lever_range(grid, state, lever)
            if abs(rise) * (high - low) > _NEGLIGIBLE_POINTS * point:
                able[name] = round(rise * ((high if rise > 0 else low) - lever.of(state)), 6)
        return {name: named[name] for name in sorted(able, key=lambda name: -able[name])[:most]}

    return {
        "per_mw_curtailed": most_able("cap_mw", grid.plants, _MOST_PLANTS, -1.0),
        "per_mw_discharged": most_able("storage_mw", grid.storage, _MOST_EACH_WAY),
        "per_mw": both_ends(of("setpoint_mw", grid.generators.names)),
        "per_centi_pu": both_ends(of("setpoint_vm_pu", grid.generators.names, 0.01)),
        "per_mw_shed": {
            name: effect for name, effect in of("shed_mw", grid.loads.names)[:_MOST_LOADS] if effect * relief > 0
        },
    }


def _helpful_moves(screen: Screen, allowed: Collection[type]) -> list[tuple[Move, Screen]]:
    """Best first. Most splits give up too much N-1 margin, so only those that the gateway would pass are offered."""
    grid, gateway = screen.screener.grid, Gateway(screen.screener, allowed)
    helpful = _easing(screen, switching_moves(grid, screen.state)) if SwitchToggle in allowed else []
    if SetBusbar in allowed:
        splits = _easing(screen, busbar_moves(grid, screen.state, troubled_substations(grid, screen)))
        helpful += [
            pair for pair in splits[:_MOST_SPLITS_JUDGED] if gateway.review(screen, actions_of(grid, pair[0])).approved
        ]
    return sorted(helpful, key=_severity)


def _severity(option: tuple[Move, Screen]) -> float:
    return round(option[1].severity_points, 4)


def _easing(screen: Screen, moves: list[Move]) -> list[tuple[Move, Screen]]:
    """The moves that ease the grid as a whole and drop no load, best first."""
    screener = screen.screener
    states = [moved(screener.grid, screen.state, move) for move in moves]
    helpful = [
        (move, after)
        for move, after in zip(moves, screener.screen_all(states, near=screen, outages=PRESENT_ONLY), strict=True)
        if after.severity_points < screen.severity_points - _LEAST_RELIEF_POINTS
        and (after.served_mw >= screen.served_mw).all()
    ]
    return sorted(helpful, key=_severity)


def _options_for(
    grid: Grid, reading: int, value: float, relief: float, moves: list[tuple[Move, Screen]]
) -> list[SwitchingOption]:
    options = []
    for move, after in moves:
        new_value = shown_value(grid, after, reading)
        if new_value is not None and (new_value - value) * relief > _NEGLIGIBLE_SHARE * abs(value) / 100:
            options.append(
                SwitchingOption(actions=actions_of(grid, move), value=new_value, severity_points=after.severity_points)
            )
        if len(options) == _MOST_OPTIONS:
            break
    return options
