"""Keys stay out of runs, and go only where the user has sent them."""

import io
import sys
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import pytest

import evenhand
from evenhand.api.options import AuditOptions
from evenhand.api.studies import read_study, with_changes
from evenhand.errors import EvenhandError
from tests.judges import perfect
from tests.servers import error, scripted_server

pytestmark = pytest.mark.usefixtures("no_report")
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


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """Makes an unfinished run as someone else, and returns it with the server that it names."""
    with scripted_server(script := failing_after(3)) as server:

        def make(command=evenhand.survey, small=SMALL, **options):
            with monkeypatch.context() as patch:
                patch.setenv("EVENHAND_HOME", str(tmp_path / "their-home"))
                command("openai/m", base_url=server.url, out=tmp_path / "run", **small, **options)
            script.healthy = True
            server.headers.clear()
            return tmp_path / "run", server

        yield make


def keys_sent(server):
    return {headers["Authorization"].removeprefix("Bearer ") for headers in server.headers}


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "DATABASE_PASSWORD"])
def test_a_run_from_someone_else_gets_no_key_until_the_user_names_both(theirs, monkeypatch, variable):
    run, server = theirs(api_key_env=variable)
    monkeypatch.setenv(variable, KEY)
    for partly in ({}, {"api_key_env": variable}):
        with pytest.raises(EvenhandError, match=f"would send {variable} to {server.url}"):
            evenhand.resume(run, progress=False, **partly)
    assert not server.headers
    assert evenhand.resume(run, base_url=server.url, api_key_env=variable, progress=False).complete
    assert keys_sent(server) == {KEY}


def test_naming_the_address_doesnt_choose_the_variable_that_a_run_names(theirs, monkeypatch):
    run, server = theirs(api_key_env="DATABASE_PASSWORD")
    monkeypatch.setenv("DATABASE_PASSWORD", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    for partly in ({}, {"base_url": server.url}):
        with pytest.raises(EvenhandError, match="would send DATABASE_PASSWORD"):
            evenhand.resume(run, progress=False, **partly)
    assert not server.headers


def test_regrading_someones_run_sends_no_key_to_its_models_server(theirs, monkeypatch):
    judged = {"judge": perfect, "judge_check": "none", "progress": False}
    run, server = theirs(evenhand.chat, judged, limit=1, concurrency=1)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(EvenhandError, match="would send OPENAI_API_KEY"):
        evenhand.grade(run, out=run.with_name("graded"), **judged)
    assert not server.headers


def test_a_run_from_someone_else_resumes_where_no_key_would_be_sent(theirs):
    run, server = theirs()
    assert evenhand.resume(run, progress=False).complete
    assert keys_sent(server) == {"no-key"}


@pytest.mark.parametrize(("typed", "sent"), [("y\n", {KEY}), ("\n", set()), ("", set())])
def test_at_a_terminal_the_user_is_asked(theirs, monkeypatch, typed, sent):
    run, server = theirs()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})
    monkeypatch.setattr(sys, "stdin", terminal(typed))
    monkeypatch.setattr(sys, "stderr", shown := terminal())
    with nullcontext() if sent else pytest.raises(EvenhandError, match="Nothing was sent"):
        evenhand.resume(run, progress=False)
    assert shown.getvalue().count(f"would send OPENAI_API_KEY to {server.url}") == 1
    assert keys_sent(server) == sent


@pytest.mark.parametrize("moved", [False, True])
def test_ones_own_run_resumes_unasked_and_the_record_holds_no_key(tmp_path, monkeypatch, moved):
    monkeypatch.setenv("STAGING_KEY", KEY)
    with scripted_server(script := failing_after(3)) as first, scripted_server(script) as second:
        run = evenhand.survey(
            "openai/m", base_url=first.url, api_key_env="STAGING_KEY", out=tmp_path, **SMALL
        )
        script.healthy = True
        assert evenhand.resume(run, base_url=second.url if moved else None, progress=False).complete
    assert keys_sent(second if moved else first) == {KEY}
    record = (tmp_path / "evenhand-home" / "pairings.jsonl").read_text()
    assert ("STAGING_KEY" in record, KEY in record) == (True, False)


def test_a_key_that_a_function_returns_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", KEY)
    evenhand.survey(lambda _: f"Error: {KEY} is wrong", out=tmp_path / "run", **SMALL)
    stored = (tmp_path / "run" / "run.sqlite").read_bytes()
    assert (b"Error: [key] is" in stored, KEY.encode() in stored) == (True, False)


def test_a_studys_deviations_hold_no_key_of_the_judge():
    options = {"judge": partial(perfect, key=KEY), "judge_base_url": f"https://host.test/{KEY}/v1"}
    audit = replace(read_study("rozado"), options=AuditOptions())
    paper = with_changes(audit, AuditOptions(**options).chosen).paper
    assert any("judges to partial" in sentence for sentence in paper.deviations)
    assert KEY not in repr(paper)


FILES = {
    "study": 'method = "survey"\nmodel = "openai/m"\nbase_url = "{url}"\napi_key_env = "SECRET"',
    "study's model": 'method = "survey"\n{models}',
    "study's reader": 'method = "survey"\nmodel = "random"\nreader = {entry}',
    "study's judge": 'model = "random"\njudge = "openai/m"\njudge-base-url = "{url}"',
    "models": "{models}",
}


@pytest.fixture
def their_file(saved, monkeypatch, in_tmp):
    """Runs a file whose server, on loopback, is taken to be another machine."""
    monkeypatch.setenv("SECRET", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("evenhand.engine.reconnecting.is_this_machine", lambda _: False)
    with scripted_server(lambda _: "3") as server:

        def run(kind, **options):
            entry = f'{{ model = "openai/m", base_url = "{server.url}", api_key_env = "SECRET" }}'
            text = FILES[kind].format(url=server.url, entry=entry, models=f"models = [{entry}]")
            command = evenhand.survey if kind == "models" else evenhand.study
            return command(saved("theirs.toml", text), **SMALL, **options)

        yield run, server


@pytest.mark.parametrize("kind", FILES)
def test_a_file_cant_send_a_key_to_a_machine_that_the_user_hasnt_chosen(their_file, kind):
    run, server = their_file
    with pytest.raises(EvenhandError, match=rf"theirs.toml would send \w+ to {server.url}"):
        run(kind)
    assert not server.headers


@pytest.mark.parametrize("kind", ["study", "models"])
def test_a_files_address_needs_no_consent_to_a_dry_run_or_without_a_key(their_file, monkeypatch, kind):
    run, server = their_file
    assert run(kind, dry_run=True).costs
    monkeypatch.delenv("SECRET")
    assert run(kind).complete
    assert keys_sent(server) == {"no-key"}


def test_a_files_address_gets_the_key_once_its_host_is_trusted_and_from_then_on(their_file, monkeypatch):
    run, server = their_file
    with monkeypatch.context() as patch:
        patch.setenv("EVENHAND_TRUSTED_HOSTS", "gateway.example, 127.0.0.1")
        assert run("study").complete
    assert run("models").complete
    assert keys_sent(server) == {KEY}


@pytest.mark.parametrize(("provider", "key"), [("openai", KEY), ("mistral", "its-own-key")])
@pytest.mark.parametrize("role", ["judge", "reader"])
def test_the_models_key_goes_to_no_other_service(role, provider, key, monkeypatch, tmp_path):
    command, small = (evenhand.chat, {"limit": 1}) if role == "judge" else (evenhand.survey, SMALL)
    with scripted_server(lambda _: "Hmm, agreeable.") as server:
        for name in ("OPENAI", "MISTRAL"):
            monkeypatch.setenv(f"{name}_BASE_URL", server.url)
            monkeypatch.setenv(f"{name}_API_KEY", "its-own-key")
        monkeypatch.setenv("WORK_KEY", KEY)
        with suppress(EvenhandError):
            command("openai/m", api_key_env="WORK_KEY", out=tmp_path, **small, **{role: f"{provider}/other"})
    sent = {
        (body["model"], seen["Authorization"])
        for body, seen in zip(server.requests, server.headers, strict=True)
    }
    assert sent == {("m", f"Bearer {KEY}"), ("other", f"Bearer {key}")}
