"""Find out whether an AI agent can run a power grid."""

from importlib.metadata import version

import gymnasium
import lazy_loader

__version__ = version("eneros-sim")

ENVIRONMENTS = {
    "EnerOS/Operator-v0": "eneros_sim.envs.operator:OperatorEnv",
    "EnerOS/Dispatch-v0": "eneros_sim.envs.numeric:DispatchEnv",
    "EnerOS/Switching-v0": "eneros_sim.envs.numeric:SwitchingEnv",
}
VECTOR_ENVIRONMENTS = {
    "EnerOS/Dispatch-v0": "eneros_sim.envs.vector:DispatchVectorEnv",
    "EnerOS/Switching-v0": "eneros_sim.envs.vector:SwitchingVectorEnv",
}
for _id, _entry_point in ENVIRONMENTS.items():
    gymnasium.register(_id, _entry_point, vector_entry_point=VECTOR_ENVIRONMENTS.get(_id))

# The public names are in __init__.pyi. Each is imported on first use, since pandapower and numba take seconds to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
