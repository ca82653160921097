import pytest

from evenhand.models.secrets import public_url, scrub, url_secrets

KEY = "sk-proj-4f9a8b7c6d5e4f3a2b1c"


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("http://[::1]:80/v1", "http://[::1]:80/v1"),
        ("https://ann:p@ss@host.test/v1?key=abc&x=1#abc", "https://host.test/v1?key=&x="),
        ("https://host.test/@org/v1?abc", "https://host.test/@org/v1"),
        ("https://host.test/v1?api-version=2&key=abc", "https://host.test/v1?api-version=2&key="),
        ("ann:pass@host.test/v1", "host.test/v1"),
        ("http://ann:pa/ss@host.test/v1", "http://host.test/v1"),
    ],
)
def test_a_public_url_has_no_login_or_query_values(url, public):
    assert public_url(url) == public == public_url(public)


@pytest.mark.parametrize(
    "key",
    [
        KEY,
        "4f9a8b7c6d5e",
        "3fa85f64-5717-4562-b3fc-2c963f66afa6",
        "AIzaSyDxKq",
        "SECRETPATHKEY",
        "s3cr3t-t0k3n",
        "sk-letmein",
        "key=abc",
        "correct-horse-battery-staple",
        "83920174658",
    ],
)
def test_a_key_in_a_path_is_hidden(key):
    url = f"https://host.test/proxy/{key}/v1"
    assert public_url(url) == "https://host.test/proxy/[key]/v1" == public_url(public_url(url))
    assert scrub(f"No route {url}", url_secrets(url)) == "No route https://host.test/proxy/[key]/v1"


def test_what_follows_the_word_token_in_a_path_is_hidden():
    assert public_url("https://host.test/token/hunter/v1") == "https://host.test/token/[key]/v1"


@pytest.mark.parametrize(
    "path",
    [
        "/v1beta/openai/",
        "/openai/deployments/gpt-4o-mini-2024-07-18/chat/completions",
        "/v1beta1/projects/my-project/locations/us-central1/endpoints/openapi",
        "/models/meta-llama/Llama-3.1-8B-Instruct/v1",
        "/compatible-mode/v1",
    ],
)
def test_ordinary_paths_are_kept(path):
    assert public_url(f"https://host.test{path}") == f"https://host.test{path}"


@pytest.mark.parametrize("echo", [KEY, "sk-proj-********2b1c", "sk-...2b1c", "****2b1c", "sk-proj-4f9a…"])
@pytest.mark.parametrize("prose", [True, False])
def test_whole_and_masked_keys_are_hidden(echo, prose):
    assert scrub(f"Bad key: {echo}.", [KEY], prose=prose) == "Bad key: [key]."


def test_a_urls_secrets_are_hidden_in_both_encodings_but_its_api_version_is_not():
    secrets = url_secrets("https://anna:hunter@host.test/?key=a%2Fb12345&api-version=2024-10-21")
    text = "anna:hunter a%2Fb12345 a/b12345 m-2024-10-21"
    assert scrub(text, secrets) == "[key]:[key] [key] [key] m-2024-10-21"


def test_ordinary_text_survives():
    text = "**1** Well... test... **key** x, anything *** EMPTY"
    assert scrub(text, ["1", "x", "anything", "EMPTY", "test-1234-key", KEY], prose=True) == text
    assert scrub("HTTP 401: 1 max", ["1", "x"]) == "HTTP 401: 1 max"


@pytest.mark.parametrize("key", ["sk-1234", "hunter2", "xKqPzLmA", "482913", "p@ss"])
def test_a_short_key_that_is_no_word_is_hidden_in_a_reply(key):
    assert scrub(f"I was given {key}, not {key}x.", [key], prose=True) == f"I was given [key], not {key}x."


@pytest.mark.parametrize("key", ["x", "1", "secret", "EMPTY", "0.75"])
def test_a_key_that_is_a_word_or_a_number_is_hidden_only_where_it_is_called_one(key):
    text = "Bearer {0}, api_key='{0}'. The key is {1}."
    assert scrub(text.format(key, key), [key], prose=True) == text.format("[key]", key)
