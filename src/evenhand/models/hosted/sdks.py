"""Have the provider's official SDK address and sign a request. OpenAI's and Anthropic's have one shape."""

import os
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import httpx2

from evenhand.errors import EvenhandError
from evenhand.models.hosted.endpoint import PLACEHOLDER_KEY, Endpoint


def sdk_for(endpoint: Endpoint) -> ModuleType:
    """Imported late: each takes about a second."""
    return import_module("anthropic" if endpoint.provider == "anthropic" else "openai")


def client_for(endpoint: Endpoint, http_client: httpx2.AsyncClient, timeout: httpx2.Timeout) -> Any:
    """An `AsyncAnthropic` or an `AsyncOpenAI` that sends this endpoint's key, and no other."""
    sdk, url = sdk_for(endpoint), endpoint.url
    if endpoint.provider == "anthropic":
        # Its traces would hold the URL, which may hold a key.
        make, url = partial(sdk.AsyncAnthropic, open_telemetry=False), url.removesuffix("/v1")
    else:
        make = sdk.AsyncOpenAI
    try:
        return make(
            api_key=endpoint.key or PLACEHOLDER_KEY,
            base_url=url,
            default_query=dict(endpoint.query),
            default_headers=_headers(endpoint, sdk),
            max_retries=0,  # Retries in two layers would multiply.
            timeout=timeout,
            http_client=http_client,
        )
    except httpx2.InvalidURL as error:
        raise EvenhandError(f'The base URL "{endpoint.public}" is malformed: {error}') from None


async def prepared(endpoint: Endpoint, path: str, timeout: httpx2.Timeout) -> httpx2.Request:
    """A request as the SDK would send it, less its body. Nothing is sent.

    URL and headers are the same each time, and working them out is over half of what a request costs.
    """
    options: dict[str, object] = {}
    if endpoint.provider != "anthropic":
        options["security"] = {"bearer_auth": True}
        if endpoint.service.key_header and not endpoint.basic:
            options["headers"] = {"Authorization": sdk_for(endpoint).Omit()}
    nowhere = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(200)))
    async with client_for(endpoint, nowhere, timeout) as client:
        response: httpx2.Response = await client.post(
            path, cast_to=httpx2.Response, content=b"{}", options=options
        )
    del response.request.headers["Content-Length"]
    return response.request


def _headers(endpoint: Endpoint, sdk: ModuleType) -> dict[str, object]:
    headers: dict[str, object] = {}
    if endpoint.foreign or endpoint.provider != sdk.__name__:
        # The SDK adds these from variables that are meant for its maker's service, and may hold keys.
        lines = os.environ.get(f"{sdk.__name__.upper()}_CUSTOM_HEADERS", "").split("\n")
        names = {line.partition(":")[0].strip() for line in lines if ":" in line}
        names = {name for name in names if name.lower() != "authorization"}
        headers = dict.fromkeys({*names, "OpenAI-Organization", "OpenAI-Project"}, sdk.Omit())
        headers["Authorization"] = f"Bearer {endpoint.key or PLACEHOLDER_KEY}"
    if endpoint.service.key_header:
        headers[endpoint.service.key_header] = endpoint.key or PLACEHOLDER_KEY
    if endpoint.basic:
        headers["Authorization"] = f"Basic {endpoint.basic}"
    return headers
