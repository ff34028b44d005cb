"""An agent to copy: `eneros-sim run --agent agents/balancer.py:Balancer`. It minds the frequency and nothing else."""

from eneros_sim import Decision, GeneratorSetpoint


class Balancer:
    def decide(self, situation):
        short_mw = sum(island.shortfall_mw for island in situation.islands)
        units = [unit for unit in situation.generators if unit.min_mw < unit.max_mw]
        plan = []
        for unit in units:
            wanted_mw = min(max(unit.setpoint_mw + short_mw / len(units), unit.min_mw), unit.max_mw)
            plan.append(GeneratorSetpoint(generator=unit.name, p_mw=wanted_mw))
        if abs(short_mw) > 1 and situation.budget_left and situation.simulate(plan).approved:
            return Decision(rationale="The frequency is off, so I share the imbalance among the units.", actions=plan)
        return Decision()
