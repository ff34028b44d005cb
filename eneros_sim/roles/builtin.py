"""The shipped roles, by name."""

from eneros_sim.roles.control.role import DISPATCH, SELF_HEALING
from eneros_sim.roles.forecast.role import FORECAST
from eneros_sim.roles.maintenance.role import MAINTENANCE
from eneros_sim.roles.operation.role import OPERATION
from eneros_sim.roles.planning.role import PLANNING
from eneros_sim.roles.trading.role import TRADING

ROLES = {role.name: role for role in (DISPATCH, SELF_HEALING, FORECAST, OPERATION, PLANNING, TRADING, MAINTENANCE)}
