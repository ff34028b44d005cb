"""Importing this registers the shipped roles."""

from eneros_sim.episode.role import register_role
from eneros_sim.roles.control.role import DISPATCH, SELF_HEALING
from eneros_sim.roles.forecast import FORECAST

for _role in (DISPATCH, SELF_HEALING, FORECAST):
    register_role(_role)
