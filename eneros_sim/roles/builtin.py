"""Importing this registers the shipped roles."""

from eneros_sim.episode.role import register_role
from eneros_sim.roles.control.role import DISPATCH, SELF_HEALING
from eneros_sim.roles.forecast import FORECAST
from eneros_sim.roles.maintenance.role import MAINTENANCE
from eneros_sim.roles.operation.role import OPERATION
from eneros_sim.roles.planning.role import PLANNING
from eneros_sim.roles.trading.role import TRADING

for _role in (DISPATCH, SELF_HEALING, FORECAST, OPERATION, PLANNING, TRADING, MAINTENANCE):
    register_role(_role)
