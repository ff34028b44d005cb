import gymnasium
import pytest

from eneros_sim import InputError, PolicyAgent
from eneros_sim.agents.baselines import Noop
from eneros_sim.roles.mock import answer_by_the_experts_rules

OPERATOR = "EnerOS/Operator-v0"


def test_a_reply_that_is_no_plan_comes_back_with_the_reason_until_the_budget_is_spent():
    env = gymnasium.make(OPERATOR, suite="semantic-20", scenario="load-rise-01", budget=1)
    first, _ = env.reset()
    prompt, reward, _, _, info = env.step("Hmm… 电网")
    assert (reward, info["approved"], info["rejected_by"]) == (0, False, "format")
    assert prompt != first and env.unwrapped.session.episode.step_index == 0
    _, reward, *_ = env.step("")
    assert reward < 0 and env.unwrapped.session.episode.step_index == 1


def test_a_text_policy_costs_as_an_agent_what_it_costs_in_the_environment(cost_as_an_agent):
    env, agent = gymnasium.make(OPERATOR).unwrapped, PolicyAgent(answer_by_the_experts_rules, OPERATOR)
    costs, nothing = [], []
    for seed in range(4):
        prompt, _ = env.reset(seed=seed)
        costs.append(0.0)
        while not env.session.done:
            prompt, reward, *_ = env.step(answer_by_the_experts_rules(prompt))
            costs[-1] -= reward
        assert costs[-1] == pytest.approx(cost_as_an_agent(agent, env))
        nothing.append(cost_as_an_agent(Noop(), env))
    assert sum(costs) < sum(nothing)


def test_a_role_may_be_chosen():
    env = gymnasium.make(OPERATOR, role="forecast", split="test")
    prompt, _ = env.reset(seed=0)
    assert env.step(answer_by_the_experts_rules(prompt))[3]
    with pytest.raises(InputError, match="did you mean 'forecast'"):
        gymnasium.make(OPERATOR, role="forcast")
    with pytest.raises(InputError, match="budget"):
        gymnasium.make(OPERATOR, budget=-1)
