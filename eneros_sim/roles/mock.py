"""The mock model: text in, text out."""

from eneros_sim.episode.role import all_roles


def answer_by_the_experts_rules(prompt: str) -> str:
    """It sees only the prompt, so whatever it solves, the prompt holds enough to solve."""
    for role in all_roles().values():
        if situation := role.read_prompt(prompt):
            return role.expert(situation).model_dump_json(include={"rationale", "actions"})
    return "I do not know what this prompt asks of me."
