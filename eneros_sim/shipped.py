"""Where the shipped grids, scenarios and templates are: inside an installed wheel, or else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

AGENTS = _ROOT / "agents"
GRIDS = _ROOT / "grids"
SCENARIOS = _ROOT / "scenarios"
