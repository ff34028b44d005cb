"""The name and the objection of each rule that `core.rules` judges."""

from collections.abc import Callable
from typing import NamedTuple

from eneros_sim.core import rules
from eneros_sim.safety import explain
from eneros_sim.safety.change import Change
from eneros_sim.safety.verdict import Check, Objection


class Rule(NamedTuple):
    bit: int
    check: Check
    name: str
    explain: Callable[[Change], explain.Detail]

    def objection(self, change: Change) -> Objection:
        return Objection(self.check, self.name, *self.explain(change))


SOLVES = Rule(rules.SOLVES, "present_state", "solves", explain.no_solution)
RULES = (
    SOLVES,
    Rule(rules.EMERGENCY, "present_state", "emergency", explain.emergency),
    Rule(rules.SEVERITY, "present_state", "severity", explain.severity),
    Rule(rules.WORST_VIOLATION, "present_state", "worst_violation", explain.worst_violation),
    Rule(rules.LOAD_CUT_OFF, "present_state", "load_cut_off", explain.load_cut_off),
    Rule(rules.SHED_TOO_MUCH, "present_state", "shed_too_much", explain.shed_too_much),
    Rule(rules.N1_MARGIN, "n1", "n1_margin", explain.n1_margin),
    Rule(rules.N1_SECURE, "n1", "n1_secure", explain.n1_secure),
)
# Within a step, a branch carries anything that does not trip it at once.
BRIEF_EMERGENCY = Rule(rules.EMERGENCY, "present_state", "emergency", explain.brief_emergency)


def rules_in(broken_bits: int) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if rule.bit & broken_bits) if broken_bits else ()


def broken_rules(change: Change) -> tuple[Rule, ...]:
    return rules_in(change.broken_bits)
