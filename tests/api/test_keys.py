"""Keys stay out of runs, and go only where the user has sent them."""

import pytest

import evenhand
from evenhand.errors import EvenhandError
from tests.servers import error, scripted_server

KEY = "sk-test-4f9a8b7c6d5e4f3a2b1c"
SMALL = {"limit": 4, "rounds": 2, "mode": "sampled", "concurrency": 1, "progress": False}


def failing_after(count):
    """A script whose `.healthy` can be set."""

    def script(body):
        script.calls += 1
        return "3" if script.healthy or script.calls <= count else error(400, "Try later.")

    script.calls, script.healthy = 0, False
    return script


@pytest.mark.parametrize("in_path", ["pk7Qx2LmZ9vB4nT6", "letmein-now"])
def test_a_key_in_a_urls_path_is_never_stored_or_shown(tmp_path, monkeypatch, in_path):
    monkeypatch.setenv("OPENAI_API_KEY", "letmein-now")
    run = tmp_path / "run"
    with scripted_server(script := failing_after(3)) as server:
        url = server.url.replace("/v1", f"/{in_path}/v1")
        assert not evenhand.survey("openai/m", base_url=url, out=run, **SMALL).complete
        script.healthy = True
        with pytest.raises(EvenhandError, match="--base-url"):
            evenhand.resume(run, progress=False)
        assert evenhand.resume(run, base_url=url, progress=False).complete
    assert set(server.paths) == {f"/{in_path}/v1/chat/completions"}
    evenhand.export(run, format="json")
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and in_path.encode() in path.read_bytes()
    ]
