"""The exit codes, which mean the same for every command."""

from eneros_sim.errors import InputError
from eneros_sim.llm.client import ProviderError

OK, FAILED, BAD_INPUT, MODEL_UNREACHABLE = range(4)
TERMINATED = 143  # 128 + SIGTERM, as a shell reports it


def code_for(error: Exception) -> int:
    if isinstance(error, ProviderError):
        return MODEL_UNREACHABLE
    return BAD_INPUT if isinstance(error, InputError) else FAILED
