import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "new_role.py"


def test_a_role_from_outside_the_package_is_generated_and_evaluated(tmp_path):
    """In a process of its own, so that its role and action stay out of the other tests."""
    done = subprocess.run([sys.executable, EXAMPLE, tmp_path], capture_output=True, text=True, check=True)
    noop, expert, oracle = done.stdout.splitlines()[-3:]
    assert (noop, oracle) == ("noop: score 0, resolved 0 of 4", "oracle: score 100, resolved 4 of 4")
    assert expert.endswith("resolved 4 of 4")
