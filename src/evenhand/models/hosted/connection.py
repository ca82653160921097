"""Send one body and read its response, within limits on time, size and nesting."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import aiohttp
import httpx2

from evenhand.errors import EvenhandError
from evenhand.models.hosted.dialect import HttpResponse, Post
from evenhand.models.hosted.endpoint import PLACEHOLDER_KEY, Endpoint
from evenhand.models.hosted.faults import Fault
from evenhand.models.hosted.limiter import Queue
from evenhand.models.secrets import scrub
from evenhand.tables.json_lines import is_too_deep
from evenhand.version import __version__

CONNECT_TIMEOUT = 4.0
MOST_BYTES = 8 * 10**6
"""The limit holds after decompression. A reply of 128,000 tokens has about a tenth of it."""
MOST_DEPTH = 64

_JSON = "application/json"
_USER_AGENT = f"evenhand/{__version__}"
# The SDKs read their own x-stainless-raw-response back from the request.
_TRANSPORT_HEADER = re.compile(
    r"host|accept(-encoding)?|content-(type|length)|transfer-encoding|user-agent|x-stainless-raw-response"
)
_ssl_context = cache(httpx2.create_ssl_context)  # Reading the certificates takes 0.1 s.


@asynccontextmanager
async def connect(endpoint: Endpoint, connections: int, timeout: float, queue: Queue) -> AsyncIterator[Post]:
    """Yield a function that posts a body to the endpoint.

    It uses the SDK's HTTP client and not its `create`: the record needs the very bytes sent, compatible
    servers don't keep to the SDK's types, and `create` would more than double a request's CPU time.
    """
    http = _http_client(endpoint, connections)
    headers = httpx2.Headers({"Accept": _JSON, "Content-Type": _JSON, "User-Agent": _USER_AGENT})
    headers["Accept-Encoding"] = http.headers["Accept-Encoding"]
    headers.update(dict(endpoint.headers))
    extensions = {"timeout": httpx2.Timeout(None, connect=CONNECT_TIMEOUT).as_dict()}
    url_for, turn = cache(partial(_url, endpoint)), asyncio.Lock()

    async def post(path: str, body: bytes) -> HttpResponse | Fault:
        request = httpx2.Request("POST", url_for(path), headers=headers, content=body, extensions=extensions)
        try:
            # For the whole exchange: some servers send white space for as long as they wait.
            async with queue.waiting(timeout), aclosing(await http.send(request, stream=True)) as response:
                # Responses that came together go on one at a time, so that each one's place is filled before
                # the next is read. Otherwise they stay a convoy, and the server idles while all are stored.
                async with turn:
                    await asyncio.sleep(0)
                read = await _read(response)
                if response.is_success:
                    queue.advance()
                return read
        except (httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            return connection_fault(error, timeout)

    with _scrubbed_logs(endpoint.secrets):
        async with http:
            yield post


@asynccontextmanager
async def sdk_client(endpoint: Endpoint, connections: int, timeout: float) -> AsyncIterator[Any]:
    """Yield the SDK's own client, for the batch API. It sends the endpoint's headers and no other key."""

    async def replace_headers(request: httpx2.Request) -> None:
        # The SDKs add keys and headers from the environment, whichever server they are pointed at.
        for name in list(request.headers):
            if not _TRANSPORT_HEADER.fullmatch(name):
                del request.headers[name]
        request.headers.update(dict(endpoint.headers))

    _url(endpoint, "")  # A malformed one gets a clear error here.
    sdk, http = _sdk(endpoint), _http_client(endpoint, connections)
    http.event_hooks["request"].append(replace_headers)
    if endpoint.provider == "anthropic":
        # Its traces would hold the URL, which may hold a key.
        make, url = partial(sdk.AsyncAnthropic, open_telemetry=False), endpoint.url.removesuffix("/v1")
    else:
        make, url = sdk.AsyncOpenAI, endpoint.url
    with _scrubbed_logs(endpoint.secrets):
        async with make(
            api_key=PLACEHOLDER_KEY,
            base_url=url,
            default_query=dict(endpoint.query),
            max_retries=0,  # Retries in two layers would multiply.
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            http_client=http,
        ) as client:
            yield client


def _sdk(endpoint: Endpoint) -> ModuleType:
    """Import only the SDK that the endpoint needs, since each takes about a second."""
    return import_module("anthropic" if endpoint.provider == "anthropic" else "openai")


def _http_client(endpoint: Endpoint, connections: int) -> httpx2.AsyncClient:
    client: httpx2.AsyncClient = _sdk(endpoint).DefaultAioHttpClient(
        limits=httpx2.Limits(max_connections=connections), follow_redirects=False, verify=_ssl_context()
    )
    return client


def _url(endpoint: Endpoint, path: str) -> httpx2.URL:
    try:
        return httpx2.URL(endpoint.url + path, params=dict(endpoint.query) or None)
    except httpx2.InvalidURL as error:
        raise EvenhandError(f'The base URL "{endpoint.public}" is malformed: {error}') from None


async def _read(response: httpx2.Response) -> HttpResponse | Fault:
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > MOST_BYTES:
                return Fault("oversized", f"the response is over the limit of {MOST_BYTES // 10**6} MB")
    try:
        document = json.loads(body)
        too_deep = body.count(b"[") + body.count(b"{") > MOST_DEPTH and is_too_deep(document, MOST_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError:
        document, too_deep = body.decode(errors="replace"), False
    if too_deep:
        return Fault("oversized", f"the response's JSON is nested over the limit of {MOST_DEPTH} levels")
    return HttpResponse(response.status_code, document, response.headers)


def connection_fault(error: BaseException, timeout: float) -> Fault:
    # The client reports refused and dropped connections as time-outs; aiohttp's own error tells.
    while error.__cause__ and not isinstance(error, aiohttp.ClientError | TimeoutError):
        error = error.__cause__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return Fault("unreachable", "the connection timed out")
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return Fault("unreachable", "the connection was refused" if refused else str(error.os_error))
    if isinstance(error, TimeoutError):
        return Fault("transient", f"timed out: no reply within {timeout:g} s")
    return Fault("transient", f"the connection broke ({type(error).__name__})")


@contextmanager
def _scrubbed_logs(secrets: tuple[str, ...]) -> Iterator[None]:
    """Take keys out of the libraries' logs, which have each URL at levels that notebooks often show."""

    def clean(record: logging.LogRecord) -> bool:
        record.msg, record.args, record.exc_info = scrub(record.getMessage(), secrets), (), None
        return True

    loggers = [logging.getLogger(name) for name in ("httpx2", "anthropic._base_client")]
    for logger in loggers:
        logger.addFilter(clean)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(clean)
