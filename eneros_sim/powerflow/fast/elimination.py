"""Solve the linear system of a Newton step, J x + k df = r, by elimination of 2x2 blocks in the planned order."""

from typing import Any

from eneros_sim.compiled import kernel
from eneros_sim.powerflow.fast.batch import Batch
from eneros_sim.powerflow.fast.lanes import Lanes, flag, row, single, where
from eneros_sim.powerflow.fast.plan import SolverPlan

Matrix = tuple[Lanes, Lanes, Lanes, Lanes]  # row by row

_LARGEST_SAFE_FACTOR = 1e3  # past this, elimination without pivoting has lost most of its digits


@kernel
def _times(matrix: Matrix, top: Lanes, bottom: Lanes) -> tuple[Lanes, Lanes]:
    return matrix[0] * top + matrix[1] * bottom, matrix[2] * top + matrix[3] * bottom


@kernel
def _less_product(block: Any, top: Lanes, bottom: Lanes, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """(top, bottom) - block (x, y)."""
    return top - block.p_angle * x - block.p_size * y, bottom - block.q_angle * x - block.q_size * y


@kernel
def _invert_pivot(pivot: Any, node: Any) -> tuple[Matrix, Lanes]:
    """The inverse of the pivot within the bus's free unknowns, 0 elsewhere, and the determinant of that part.

    By the last bus of an island the angle's column has vanished, since only differences of angles count, and the
    frequency's column takes its place.
    """
    both = node.free_angle & node.free_size
    a = where(node.balances, node.angle_per_hz, where(node.free_angle, pivot.p_angle, 1.0))
    b = where(both, pivot.p_size, 0.0)
    c = where(both, where(node.balances, node.size_per_hz, pivot.q_angle), 0.0)
    d = where(node.free_size, pivot.q_size, 1.0)
    determinant = a * d - b * c
    scale = 1.0 / determinant
    inverse = where(node.free_angle, d * scale, 0.0), -b * scale, -c * scale, where(node.free_size, a * scale, 0.0)
    return inverse, determinant


@kernel
def eliminate(plan: SolverPlan, batch: Batch) -> None:
    """For each pivot D in turn: U <- inv(D) U and A <- A - L U, with r and k as further columns of U and A."""
    blocks, nodes = batch.blocks, batch.nodes
    past_nose, stable, update = flag(False), flag(True), 0
    for bus in range(len(nodes)):
        node, pivot = row(nodes, bus), row(blocks, bus)
        inverse, determinant = _invert_pivot(pivot, node)
        past_nose |= determinant < 0.0
        known = node.known_size
        angle, size = _times(inverse, node.angle - pivot.p_size * known, node.size - pivot.q_size * known)
        size += known
        angle_per_hz, size_per_hz = _times(inverse, node.angle_per_hz, node.size_per_hz)
        node.angle, node.size, node.angle_per_hz, node.size_per_hz = angle, size, angle_per_hz, size_per_hz
        links = range(plan.buses[bus].first_link, plan.buses[bus].end_link)
        for link in links:
            upper = row(blocks, plan.links[link].upper)
            upper.p_angle, upper.q_angle = _times(inverse, upper.p_angle, upper.q_angle)
            upper.p_size, upper.q_size = _times(inverse, upper.p_size, upper.q_size)
            stable &= abs(upper.p_angle) + abs(upper.q_size) < _LARGEST_SAFE_FACTOR
        for link in links:
            lower, later = row(blocks, plan.links[link].lower), row(nodes, plan.links[link].later)
            later.angle, later.size = _less_product(lower, later.angle, later.size, angle, size)
            later.angle_per_hz, later.size_per_hz = _less_product(
                lower, later.angle_per_hz, later.size_per_hz, angle_per_hz, size_per_hz
            )
            for other in links:
                upper, to = row(blocks, plan.links[other].upper), row(blocks, plan.updates[update])
                left = _less_product(lower, to.p_angle, to.q_angle, upper.p_angle, upper.q_angle)
                right = _less_product(lower, to.p_size, to.q_size, upper.p_size, upper.q_size)
                (to.p_angle, to.q_angle), (to.p_size, to.q_size) = left, right
                update += 1
    status = row(batch.status, 0)
    # Large factors are normal near a collapse, but at the start they are the fault of the order.
    status.needs_pivoting |= ~stable & (status.steps <= 1.0) & (status.rounds == 0.0) & status.active
    status.past_nose = where(status.active, past_nose, status.past_nose)


@kernel
def substitute(plan: SolverPlan, batch: Batch) -> None:
    """From the last bus to the first: x <- r - k df - U x. A bus takes df from any later bus of its island."""
    nodes = batch.nodes
    for bus in range(len(nodes) - 1, -1, -1):
        node = row(nodes, bus)
        angle, size = node.angle, node.size
        step_hz = single(0.0)
        for link in range(plan.buses[bus].first_link, plan.buses[bus].end_link):
            later, upper = row(nodes, plan.links[link].later), row(batch.blocks, plan.links[link].upper)
            angle, size = _less_product(upper, angle, size, later.angle, later.size)
            step_hz = where(later.island == node.island, later.step_hz, step_hz)
        node.step_hz = where(node.balances, angle, step_hz)
        node.angle = where(node.balances, 0.0, angle - node.angle_per_hz * step_hz)
        node.size = size - node.size_per_hz * step_hz


@kernel
def share_largest(plan: SolverPlan, batch: Batch) -> None:
    """Give every energised bus the largest `shared` value of its island: up the links to its last bus, and back."""
    nodes, shared = batch.nodes, batch.shared
    for bus in range(len(nodes)):
        island, value = row(nodes, bus).island, row(shared, bus).value
        for link in range(plan.buses[bus].first_link, plan.buses[bus].end_link):
            later = plan.links[link].later
            there = row(shared, later)
            there.value = where(row(nodes, later).island == island, max(value, there.value), there.value)
    for bus in range(len(nodes) - 1, -1, -1):
        island, here = row(nodes, bus).island, row(shared, bus)
        for link in range(plan.buses[bus].first_link, plan.buses[bus].end_link):
            later = plan.links[link].later
            here.value = where(row(nodes, later).island == island, row(shared, later).value, here.value)
