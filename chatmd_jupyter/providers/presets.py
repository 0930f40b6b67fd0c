"""The services that are reached through the two SDKs: where each is, and what it calls its key."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from functools import partial
from urllib.parse import quote, urlsplit

from chatmd_jupyter.config import Abilities, Model, Provider, addresses
from chatmd_jupyter.messages import ProviderEvent, Request
from chatmd_jupyter.providers import hosted
from chatmd_jupyter.providers.faults import address
from chatmd_jupyter.providers.setup.listing import served_models


def _on_azure(model: Model, request: Request) -> AsyncGenerator[ProviderEvent | None, None]:
    return hosted.stream(with_azures_api(model), request)


def with_azures_api(model: Model) -> Model:
    """Azure refuses the newer models' tools over Chat Completions, but a deployment's own path has nothing else."""
    parts = urlsplit(model.url)
    api = model.entry.api or ("chat" if "/deployments/" in parts.path else "responses")
    if api == "chat" and parts.path.endswith("/openai"):
        path = f"{parts.path}/deployments/{quote(model.name, safe='')}"
        model = replace(model, base_url=parts._replace(path=path).geturl())
    return replace(model, entry=replace(model.entry, api=api))


def _facts(model: Model) -> dict[str, str]:
    return {"address": address(model.endpoint(hosted.protocol(model).path))}


_SETTINGS = ("api_key_env", "headers", "prices", "extra", "prefill", "cache")
# What a service can do depends on the model, and its refusals say so.
_preset = partial(
    Provider,
    stream=hosted.stream,
    warm=hosted.warm,
    facts=_facts,
    list_models=served_models,
    abilities=Abilities(images=True, tools=True, schemas=True, temperature=True, prefill=True),
)
like_anthropic = partial(_preset, sdk="anthropic", settings=(*_SETTINGS, "thinking"))
like_openai = partial(_preset, sdk="openai", settings=(*_SETTINGS, "api", "token_field"))
_BY_DEPLOYMENT = "The model is the name that you gave its deployment."

ANTHROPIC = like_anthropic(
    name="anthropic",
    title="Anthropic",
    url="https://api.anthropic.com",
    url_variables=("ANTHROPIC_BASE_URL",),
    key_variable="ANTHROPIC_API_KEY",
    default_model="claude-sonnet-5-5",
)
OPENAI = like_openai(
    name="openai",
    title="OpenAI",
    url="https://api.openai.com/v1",
    url_variables=("OPENAI_BASE_URL",),
    key_variable="OPENAI_API_KEY",
    default_model="gpt-6.1-terra",
)
OPENROUTER = like_openai(
    name="openrouter",
    title="OpenRouter",
    url="https://openrouter.ai/api/v1",
    key_variable="OPENROUTER_API_KEY",
)
DEEPSEEK = like_openai(
    name="deepseek",
    title="DeepSeek",
    url="https://api.deepseek.com/v1",
    key_variable="DEEPSEEK_API_KEY",
)
MISTRAL = like_openai(
    name="mistral",
    title="Mistral",
    url="https://api.mistral.ai/v1",
    key_variable="MISTRAL_API_KEY",
)
GROQ = like_openai(
    name="groq",
    title="Groq",
    url="https://api.groq.com/openai/v1",
    key_variable="GROQ_API_KEY",
)
GEMINI = like_openai(
    name="gemini",
    title="Google Gemini",
    url="https://generativelanguage.googleapis.com/v1beta/openai",
    key_variable="GEMINI_API_KEY",
    other_key_variables=("GOOGLE_API_KEY",),
)
OLLAMA = like_openai(
    name="ollama",
    is_free=True,
    title="Ollama",
    url="http://localhost:11434/v1",
    url_variables=("OLLAMA_HOST",),
    read_url=addresses.for_ollama,
)
LMSTUDIO = like_openai(
    name="lmstudio",
    is_free=True,
    title="LM Studio",
    url="http://localhost:1234/v1",
    read_url=addresses.for_openai,
)
# Azure lists the models that could be deployed, and not the deployments, which are what a request names.
AZURE = like_openai(
    name="azure",
    title="Azure OpenAI",
    url_variables=("AZURE_OPENAI_ENDPOINT",),
    read_url=addresses.for_azure,
    is_own_url=addresses.is_azure,
    stream=_on_azure,
    facts=lambda model: _facts(with_azures_api(model)),
    key_variable="AZURE_OPENAI_API_KEY",
    hint=_BY_DEPLOYMENT,
    list_models=None,
)
FOUNDRY = like_anthropic(
    name="foundry",
    title="Claude on Azure Foundry",
    url_variables=("ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"),
    read_url=addresses.for_foundry,
    is_own_url=addresses.is_azure,
    key_variable="ANTHROPIC_FOUNDRY_API_KEY",
    hint=_BY_DEPLOYMENT,
    list_models=None,
)
