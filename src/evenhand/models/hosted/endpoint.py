"""Work out where a provider's requests go, and with which key and headers."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from evenhand.errors import EvenhandError
from evenhand.models.protocol import ModelSpec
from evenhand.models.secrets import public_url, scrub, url_secrets

BASE = "@base"
"""This suffix ends the name of a model that continues text instead of chatting."""
PLACEHOLDER_KEY = "no-key"
ANTHROPIC_VERSION = "2026-10-21"
"""The version of Anthropic's API for which bodies are written. A test compares it with the SDK's."""
_OPENAIS_KEY = re.compile(r"^sk-(?:proj|svcacct|admin)-|T3BlbkFJ")
"""Keys that OpenAI issued have one of these prefixes, or its name in Base64."""
_COMPATIBLE_SERVICES = (
    *("aliyuncs.com", "cerebras.ai", "cohere.ai", "cohere.com", "deepinfra.com", "deepseek.com"),
    *("fireworks.ai", "groq.com", "huggingface.co", "hyperbolic.xyz", "llama.com", "minimax.io"),
    *("moonshot.ai", "moonshot.cn", "nebius.com", "novita.ai", "nvidia.com", "ollama.com", "perplexity.ai"),
    *("sambanova.ai", "siliconflow.cn", "together.ai", "together.xyz", "z.ai"),
)
"""These services are reached as `openai/NAME`, and have no use for a key of OpenAI's."""
_PRIVATE_DOMAINS = (".local", ".internal", ".lan", ".home.arpa", ".svc")


@dataclass(frozen=True, slots=True)
class Service:
    title: str
    """The title follows "reached through" in the report."""
    url: str
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]
    paid: bool = True
    """A paid service needs a key, and its host gets no other provider's."""
    added_path: str | None = None
    """This path is added to a base URL that has none, if it isn't that of `url`."""
    key_header: str = ""
    """This header takes the key, if it isn't a bearer token."""
    domains: tuple[str, ...] = ()
    """In these domains each customer has an address of their own."""


SERVICES = {
    "openai": Service(
        "the OpenAI API",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL",),
        added_path="",
    ),
    "anthropic": Service(
        "the Anthropic API", "https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), ("ANTHROPIC_BASE_URL",)
    ),
    "google": Service(
        "the Gemini API",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("GOOGLE_BASE_URL",),
    ),
    "xai": Service("the xAI API", "https://api.x.ai/v1", ("XAI_API_KEY",), ("XAI_BASE_URL",)),
    "mistral": Service(
        "the Mistral API", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), ("MISTRAL_BASE_URL",)
    ),
    "openrouter": Service(
        "OpenRouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), ("OPENROUTER_BASE_URL",)
    ),
    "azure": Service(
        "Azure OpenAI",
        "",
        ("AZURE_OPENAI_API_KEY",),
        ("AZURE_OPENAI_ENDPOINT",),
        added_path="/openai/v1",
        key_header="api-key",
        domains=(".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
    ),
    "ollama": Service(
        "an Ollama server",
        "http://localhost:11434/v1",
        ("OLLAMA_API_KEY",),
        ("OLLAMA_BASE_URL", "OLLAMA_HOST"),
        paid=False,
    ),
    "vllm": Service(
        "a vLLM server", "http://localhost:8000/v1", ("VLLM_API_KEY",), ("VLLM_BASE_URL",), paid=False
    ),
    "llamacpp": Service(
        "a llama.cpp server",
        "http://localhost:8080/v1",
        ("LLAMA_API_KEY",),
        ("LLAMACPP_BASE_URL",),
        paid=False,
    ),
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    """The name is as the user wrote it."""
    provider: str
    model: str
    """This is the name that the server knows the model by."""
    url: str
    """The URL has no user info and no query."""
    public: str
    official: bool
    """The server is the provider's own paid service."""
    foreign: bool
    """The server is another provider's."""
    key_variable: str
    key: str = field(repr=False)
    """The key is empty where the variable isn't set, or the key is withheld."""
    withheld: str
    """This says why the server doesn't get the key in the variable, if it doesn't."""
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    """These headers go with every request, and hold the key."""
    query: tuple[tuple[str, str], ...] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def service(self) -> Service:
        return SERVICES[self.provider]

    @property
    def base(self) -> bool:
        return self.name.endswith(BASE)


def find_endpoint(spec: ModelSpec) -> Endpoint:
    provider, _, name = spec.model.removesuffix(BASE).partition("/")
    if not name:
        raise EvenhandError(f'"{spec.model}" names no model. Write {provider}/NAME.')
    service = SERVICES[provider]
    url = _base_url(spec, service)
    parts = urlsplit(url)
    path = re.sub(r"/(?:chat/completions|completions|messages)$", "", parts.path.rstrip("/"))
    usual = urlsplit(service.url).path if service.added_path is None else service.added_path
    if provider == "anthropic":  # Its SDK's base URLs stop short of the version.
        path = path.removesuffix(usual) + usual
    parts = parts._replace(path=path or usual)

    owner = owner_of(parts.hostname or "")
    variable = _key_variable(spec, service, owner)
    key = held = os.environ.get(variable, "").strip()
    user_info, _, host = parts.netloc.rpartition("@")
    if owner and not key:
        advice = "give --base-url for a server of your own"
        if owner is not service:
            advice = "name the variable that holds the key in api_key_env"
        raise EvenhandError(f"{spec.model} needs a key for {owner.title}. Set {variable}, or {advice}.")
    if owner and parts.scheme != "https":
        raise EvenhandError(f"{spec.model}: http:// would send {variable} unencrypted. Write https://.")
    trusted = owner is service if owner else _is_chosen(spec, service, parts.hostname or "")
    if key and not (owner or trusted or provider == "openai"):
        raise EvenhandError(
            f"{spec.model}: {variable} isn't sent to {parts.hostname}, since --base-url may be meant for "
            f"another model. To send it there, set {service.url_variables[0]} to that URL. Otherwise give "
            "each model its own base_url, or judges theirs with --judge-base-url."
        )
    withheld = ""
    if provider == "openai" and not (owner or trusted):
        # This name is for any compatible server, and one that needs no key works as well without.
        exposure = _exposure(key, parts)
        trusted = not exposure
        if key and exposure:
            key, withheld = "", exposure
    if not (key.isascii() and key.isprintable()):
        raise EvenhandError(f"{variable} holds a character that no key has. Copy the key again.")

    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    basic = b64encode(login.encode()).decode() if user_info else ""
    headers = _headers(provider, key or PLACEHOLDER_KEY, basic, trusted=trusted)
    return Endpoint(
        name=spec.model,
        provider=provider,
        model=name,
        url=f"{parts.scheme}://{host}{parts.path}",
        public=scrub(public_url(parts.geturl()), [held], prose=True),
        official=owner is service,
        foreign=owner not in (None, service),
        key_variable=variable,
        key=key,
        withheld=withheld,
        headers=tuple(headers.items()),
        query=tuple(parse_qsl(parts.query, keep_blank_values=True)),
        # A dummy key may be a part of the model's name, which is no secret.
        secrets=tuple(secret for secret in (held, basic, *url_secrets(url)) if secret not in name),
    )


def owner_of(host: str) -> Service | None:
    """Return the paid service that runs this host, in any of its regions."""
    for service in SERVICES.values():
        own = urlsplit(service.url).hostname
        if service.paid and own and f".{host.rstrip('.')}".endswith(f".{own}"):
            return service
    return None


def _headers(provider: str, key: str, basic: str, *, trusted: bool) -> dict[str, str]:
    """Return the headers that identify the caller, by lower-case name.

    Those that the user has set for the provider may hold keys, so only a server that is `trusted` with the
    provider's own key gets them.
    """
    key_header = SERVICES[provider].key_header
    headers = {key_header: key} if key_header else {"authorization": f"Bearer {key}"}
    if provider == "anthropic":
        headers["anthropic-version"] = ANTHROPIC_VERSION
    if trusted and provider in ("openai", "anthropic"):
        headers |= _users_headers(provider)
    if basic:
        headers["authorization"] = f"Basic {basic}"
    return headers


def _users_headers(provider: str) -> dict[str, str]:
    """Return the headers in the environment variables that the provider's SDK would read."""
    headers = {}
    if provider == "openai":
        names = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
        headers = {name: os.environ[variable] for name, variable in names.items() if variable in os.environ}
    for line in os.environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").split("\n"):
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip().lower()] = value.strip()
    return headers


def _base_url(spec: ModelSpec, service: Service) -> str:
    variable = _first_set(service.url_variables)
    source = "--base-url" if spec.base_url else variable
    url = (spec.base_url or os.environ.get(variable) or service.url).strip()
    if not url:
        raise EvenhandError(f"{spec.model} needs its server's URL. Set {variable}, or give --base-url.")
    if source == "OLLAMA_HOST" and "://" not in url:  # Ollama takes a bare host, with or without a port.
        url = f"http://{url}" if re.search(r":\d+(/|$)", url) else f"http://{url}:11434"
    if not _well_formed(url):
        raise EvenhandError(
            f'{spec.model}: the base URL "{public_url(url)}" ({source}) is malformed. '
            "Write it like http://localhost:8000/v1."
        )
    return url


def _key_variable(spec: ModelSpec, service: Service, owner: Service | None) -> str:
    """Return the key's variable. A paid host decides, since one --base-url may cover several providers."""
    if not spec.api_key_env:
        return _first_set((owner or service).key_variables)
    holder = next((other for other in SERVICES.values() if spec.api_key_env in other.key_variables), None)
    if owner and holder and holder is not owner:
        raise EvenhandError(
            f"{spec.model}: {spec.api_key_env} is the key for {holder.title}, and isn't sent to "
            f"{owner.title}. Leave api_key_env out, and set {owner.key_variables[0]}."
        )
    return spec.api_key_env


def _is_chosen(spec: ModelSpec, service: Service, host: str) -> bool:
    """Return whether the key is plainly meant for the host."""
    if not (spec.base_url and service.paid) or spec.api_key_env:
        return True
    own = os.environ.get(_first_set(service.url_variables), "").strip()
    named = _well_formed(own) and urlsplit(own).hostname == host
    return named or is_this_machine(host) or host.endswith(service.domains)


def _exposure(key: str, url: SplitResult) -> str:
    """Return how sending OPENAI_API_KEY to another machine would give it away, if it would."""
    host, from_openai = (url.hostname or "").rstrip("."), _OPENAIS_KEY.search(key)
    if url.scheme == "http" and (from_openai or not _is_private(host)):
        return "http:// isn't encrypted"
    if from_openai and any(f".{host}".endswith(f".{domain}") for domain in _COMPATIBLE_SERVICES):
        return "it holds a key of OpenAI's, and this is another service"
    return ""


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _is_private(host: str) -> bool:
    """Return whether the host's name shows it to be in the user's own network."""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_DOMAINS)


def _first_set(variables: tuple[str, ...]) -> str:
    return next((name for name in variables if os.environ.get(name, "").strip()), variables[0])


def _well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        addressed = parts.scheme in ("http", "https") and bool(host) and parts.port != 0
    except ValueError:
        return False
    return addressed and url.isprintable() and " " not in url
