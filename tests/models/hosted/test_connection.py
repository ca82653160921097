"""What a server receives besides the body, from live requests and from the SDK client that batches use."""

import asyncio

import httpx2
import pytest

from evenhand.models.hosted.connection import sdk_client
from evenhand.models.hosted.endpoint import find_endpoint
from evenhand.models.protocol import ModelSpec
from tests.models.hosted.asking import KEY, ask, generate, model_at
from tests.servers import claude, scripted_server

PROVIDERS = ["openai", "anthropic"]


def post_with_sdk(name, url):
    async def post():
        async with sdk_client(find_endpoint(ModelSpec(name, url)), 1, 10) as client:
            await client.post("/anything", cast_to=httpx2.Response, content=b"{}")

    asyncio.run(post())


def post_live(name, url):
    ask(model_at(url, name=name), [generate()])


def headers_of(post, provider):
    with scripted_server(lambda _: claude("Yes") if provider == "anthropic" else "Yes") as server:
        post(f"{provider}/m", server.url)
    [headers] = server.headers
    return headers


@pytest.mark.parametrize("post", [post_live, post_with_sdk])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_providers_own_server_gets_the_key_and_the_users_headers(monkeypatch, provider, post):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    for other in PROVIDERS:
        monkeypatch.setenv(f"{other.upper()}_CUSTOM_HEADERS", f"X-Gateway: for {other}\nX-Team:a:b")
    headers = headers_of(post, provider)
    assert headers.get_all("Authorization") == [f"Bearer {KEY}"]
    assert (headers.get_all("X-Gateway"), headers["X-Team"]) == ([f"for {provider}"], "a:b")


@pytest.mark.parametrize("post", [post_live, post_with_sdk])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_server_that_may_not_get_the_key_gets_none_of_the_users_headers(monkeypatch, provider, post):
    monkeypatch.setattr("evenhand.models.hosted.endpoint.is_this_machine", lambda *_: False)
    monkeypatch.setattr("evenhand.models.hosted.endpoint._is_private", lambda _: False)
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", "X-Gateway: private\nauthorization: private")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(variable, "private")
    headers = headers_of(post, provider)
    assert "private" not in str(headers)
    assert headers.get_all("Authorization") == ["Bearer no-key"]


@pytest.mark.parametrize(
    ("name", "url", "sent"),
    [
        ("openai/m", None, True),
        ("anthropic/m", None, True),
        ("openai/m", "https://api.x.ai/v1", False),
        ("anthropic/m", "https://openrouter.ai/api", False),
        ("anthropic/m", "https://gateway.example", False),
    ],
)
def test_the_users_headers_follow_the_providers_key(monkeypatch, name, url, sent):
    """The addresses are only worked out, not contacted."""
    for provider in ("openai", "xai", "openrouter") if url else PROVIDERS:
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    for provider in PROVIDERS:
        monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", "X-Gateway: private")
    assert (("x-gateway", "private") in find_endpoint(ModelSpec(name, url)).headers) == sent


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_key_in_the_url_reaches_none_of_the_sdks_logs(caplog, provider):
    """Anthropic's SDK logs the URL under a private name, so this fails if that name changes."""
    caplog.set_level("DEBUG")
    with scripted_server(lambda _: "Yes") as server:
        post_with_sdk(f"{provider}/m", f"{server.url}?key=url-5ecret-8b7c")
    assert server.paths[0].endswith("?key=url-5ecret-8b7c")
    assert "key=[key]" in caplog.text
    assert "8b7c" not in caplog.text
