"""From a spec such as `ollama/qwen2.5:7b-instruct` to a client."""

from eneros_sim.errors import InputError, shown, unknown
from eneros_sim.llm.anthropic import AnthropicClient
from eneros_sim.llm.model_client import ModelClient
from eneros_sim.llm.ollama import OllamaClient
from eneros_sim.llm.openai import OpenAIClient
from eneros_sim.llm.openai_responses import ResponsesClient

PROVIDERS: dict[str, type[ModelClient]] = {
    "ollama": OllamaClient,
    "openai": OpenAIClient,
    "anthropic": AnthropicClient,
}

DEFAULT_MODELS = {
    "ollama": ("qwen2.5:7b-instruct", "qwen2.5:14b"),
    "openai": ("gpt-6-luna",),
    "anthropic": ("claude-sonnet-5-5",),
}


def connect(spec: str, /, **options: object) -> ModelClient:
    """The client for `PROVIDER/MODEL`, or for a provider's default model.

    Only a bare `ollama` contacts its server here, to see which default model is installed.
    """
    provider, slash, model = spec.partition("/")
    if provider not in PROVIDERS:
        raise InputError(unknown("provider", provider, PROVIDERS))
    defaults = DEFAULT_MODELS[provider]
    if slash and (not model or not model.isprintable() or model != model.strip()):
        raise InputError(f"{shown(spec)} names no model; write it as {provider}/{defaults[0]}")
    client = PROVIDERS[provider](model or defaults[0], options)
    if not model and isinstance(client, OllamaClient):
        return OllamaClient(client.first_installed(defaults), options)
    if isinstance(client, OpenAIClient) and client.api == "responses":
        return ResponsesClient(client.model, options)
    return client


def remove_model(spec: str, /, **options: object) -> bool:
    """Deletes the model that `ollama/MODEL` names, and never a default one. False if it was not installed."""
    client = connect(spec, **options) if "/" in spec else None
    if not isinstance(client, OllamaClient):
        raise InputError(f"{shown(spec)} names no Ollama model to remove; write it as ollama/MODEL")
    return client.remove()
