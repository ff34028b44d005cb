"""`make floors` alone runs this. Where one package needs more than another's floor, uv quietly installs more."""

from importlib.metadata import distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


def test_each_installed_dependency_is_at_its_floor():
    installed = {canonicalize_name(each.name): Version(each.version) for each in distributions()}
    floors = {
        requirement.name: Version(bound.version)
        for requirement in map(Requirement, requires("eneros-sim"))
        for bound in requirement.specifier
        if bound.operator == ">=" and requirement.name in installed and 'extra == "test"' not in str(requirement)
    }
    assert "typer" in floors
    assert {name: installed[name] for name in floors} == floors
