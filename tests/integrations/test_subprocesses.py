import subprocess
import sys

# Neither this program nor its worker imports eneros_sim itself.
PROGRAM = """
from functools import partial

import gymnasium

make = partial(gymnasium.make, "eneros_sim:EnerOS/Dispatch-v0")
envs = gymnasium.vector.AsyncVectorEnv([make], context="spawn")
observations, _ = envs.reset(seed=0)
envs.close()
assert (observations[0] == make().reset(seed=0)[0]).all()
"""


def test_an_id_with_the_packages_name_is_found_in_a_fresh_process(tmp_path):
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
