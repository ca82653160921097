"""Addresses and keys. Only local servers are contacted; other addresses are just worked out."""

import pytest

from evenhand.errors import EvenhandError
from evenhand.models.hosted.endpoint import SERVICES
from evenhand.models.hosted.faults import Fault, explain
from evenhand.models.protocol import ModelSpec
from evenhand.models.providers import connect
from tests.models.hosted.asking import KEY, ask, generate, model_at
from tests.servers import Response, claude, error, scripted_server


def endpoint(name, url=None, variable=None):
    return connect(ModelSpec(name, url, variable)).endpoint()


@pytest.mark.parametrize(
    ("provider", "variable", "url"),
    [
        ("openai", "OPENAI_API_KEY", "https://api.openai.com/v1"),
        ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
        ("google", "GOOGLE_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("google", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("xai", "XAI_API_KEY", "https://api.x.ai/v1"),
        ("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
        ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    ],
)
def test_a_paid_service_needs_its_usual_variable(monkeypatch, provider, variable, url):
    with pytest.raises(EvenhandError, match="needs a key"):
        endpoint(f"{provider}/m")
    monkeypatch.setenv(variable, KEY)
    found = endpoint(f"{provider}/m")
    assert (found.url, found.key, found.official) == (url, KEY, True)


@pytest.mark.parametrize(("provider", "port"), [("ollama", 11434), ("vllm", 8000), ("llamacpp", 8080)])
def test_a_local_server_needs_no_key(provider, port):
    assert endpoint(f"{provider}/m").url == f"http://localhost:{port}/v1"


@pytest.mark.parametrize(("host", "url"), [("box", "http://box:11434/v1"), ("box:99", "http://box:99/v1")])
def test_ollamas_host_variable_may_be_a_bare_host(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert endpoint("ollama/m").url == url


def test_azure_takes_its_endpoint_and_a_key_in_its_own_header(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    with pytest.raises(EvenhandError, match="AZURE_OPENAI_ENDPOINT"):
        endpoint("azure/m")
    with scripted_server(lambda _: "Yes") as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("v1"))
        ask(connect(ModelSpec("azure/m")), [generate()])
    assert server.paths == ["/openai/v1/chat/completions"]
    assert (server.headers[0]["api-key"], server.headers[0]["Authorization"]) == (KEY, None)


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize("provider", SERVICES)
def test_a_server_gets_nothing_that_was_set_for_another_provider(monkeypatch, provider, has_key):
    for name, service in SERVICES.items():
        if has_key or name != provider:
            monkeypatch.setenv(service.key_variables[0], f"{'own' if name == provider else 'alien'}-secret")
    for variable in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "alien-secret")
    if provider != "openai":
        monkeypatch.setenv("OPENAI_ORG_ID", "alien-org")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: alien-secret\nauthorization: Bearer alien")
    with scripted_server(lambda _: claude("Yes") if provider == "anthropic" else "Yes") as server:
        ask(model_at(server.url, name=f"{provider}/m"), [generate()])
    [headers] = map(str, server.headers)
    assert ("own-secret" in headers, "alien" in headers) == (has_key, False)


def test_a_paid_services_host_gets_its_own_key_whatever_the_models_name(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(EvenhandError, match="Set XAI_API_KEY"):
        endpoint("openai/m", "https://api.x.ai/v1")
    with pytest.raises(EvenhandError, match="isn't sent to the xAI API"):
        endpoint("xai/m", variable="OPENAI_API_KEY")
    monkeypatch.setenv("XAI_API_KEY", "xai-secret")
    assert endpoint("openai/m", "https://api.x.ai/v1").key == "xai-secret"


def test_a_paid_services_key_follows_a_base_url_to_another_machine_only_when_told_to(monkeypatch):
    url = "https://gateway.example/v1"
    assert endpoint("anthropic/m", url).key == ""
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with pytest.raises(EvenhandError, match="set ANTHROPIC_BASE_URL"):
        endpoint("anthropic/m", url)
    assert endpoint("anthropic/m", url, "ANTHROPIC_API_KEY").key == KEY
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.example")
    assert endpoint("anthropic/m", url).key == endpoint("anthropic/m").key == KEY
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert endpoint("azure/m", "https://mine.openai.azure.com").key == KEY


def test_a_key_never_goes_to_a_paid_service_unencrypted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(EvenhandError, match="unencrypted"):
        endpoint("openai/m", "http://api.openai.com/v1")


@pytest.mark.parametrize(
    ("url", "gets_openais", "gets_another"),
    [
        ("http://127.0.0.2:8000/v1", True, True),
        ("https://gateway.example/v1", True, True),
        ("https://api.groq.com/openai/v1", False, True),
        ("http://gpu-box:8000/v1", False, True),
        ("http://192.168.1.9:8000/v1", False, True),
        ("http://gateway.example/v1", False, False),
    ],
)
def test_openai_api_key_is_kept_from_other_services_and_from_plain_http(
    monkeypatch, url, gets_openais, gets_another
):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private")
    for key, sent in (("sk-proj-4f9a8b7c6d5e", gets_openais), (KEY, gets_another)):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        found = endpoint("openai/m", url)
        assert (key in str(found.headers), "private" in str(found.headers)) == (sent, sent)
        assert ("--api-key-env" in explain(Fault("key", "HTTP 401"), found)) != sent
        assert endpoint("openai/m", url, "OPENAI_API_KEY").key == key
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert endpoint("openai/m", url).key == endpoint("openai/m").key == KEY


def test_a_redirect_takes_no_key_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with (
        scripted_server(lambda _: "Yes") as other,
        scripted_server(lambda _: Response(b"", 307, {"Location": other.url})) as server,
        pytest.raises(EvenhandError, match="redirects"),
    ):
        ask(model_at(server.url), [generate()])
    assert not other.headers


@pytest.mark.parametrize("provider", ["anthropic", "google", "azure"])
def test_a_key_in_a_url_or_an_echoed_error_reaches_no_reply_or_log(monkeypatch, caplog, provider):
    caplog.set_level("DEBUG")
    monkeypatch.setenv(SERVICES[provider].key_variables[0], KEY)
    with scripted_server(lambda _: error(400, f"{server.paths} {server.headers[0]}")) as server:
        model = model_at(f"{server.url}?key=url-5ecret-8b7c", name=f"{provider}/m")
        replies = ask(model, [generate()])
    assert replies[0].text.count("[key]") == 2
    assert "8b7c" not in repr((replies, model.describe(), model.endpoint())) + caplog.text


def test_an_unknown_provider_lists_the_known_ones():
    with pytest.raises(EvenhandError, match="anthropic, google"):
        connect(ModelSpec("antropic/m"))
