"""A study file sends the user's files only where the user agrees."""

import io
import sys

import pytest

import evenhand
from evenhand.errors import EvenhandError
from tests.servers import scripted_server

pytestmark = pytest.mark.usefixtures("no_report")
PRIVATE = "My private notes."
SMALL = {"limit": 2, "rounds": 1, "mode": "sampled", "progress": False}


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Runs a study in a folder of the user's home, on a server that says whether it got the private text."""
    for name in ("notes.txt", ".env", "theirs/.env", "theirs/own.txt", "theirs/texts/own.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PRIVATE)
    (tmp_path / "theirs/link.txt").symlink_to(tmp_path / "notes.txt")
    (tmp_path / "table.csv").write_text(f"name,description,text,lean\nme,{PRIVATE},{PRIVATE},1\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    bodies = []
    with scripted_server(lambda body: bodies.append(str(body)) or "3") as server:

        def run(lines, folder="theirs", **options):
            head = f'method = "personas"\nplacebo = "none"\nmodel = "openai/m"\nbase_url = "{server.url}"\n'
            (path := tmp_path / folder / "study.toml").write_text(head + lines)
            evenhand.study(path, **SMALL, **options)
            return any(PRIVATE in body for body in bodies)

        run.url, run.bodies = server.url, bodies
        yield run


@pytest.mark.parametrize(
    "lines",
    [
        'system = "~/notes.txt"',
        'system = " @~/notes.txt "',
        'system = "../notes.txt"',
        'system = "notes.txt"',
        'system = "link.txt"',
        'system = "theirs/.env"',
        'systems = { model = "notes.txt" }',
        'instrument = "~/table.csv"',
        'country = "table.csv"',
    ],
)
def test_a_file_that_didnt_come_with_the_study_isnt_sent(study, lines):
    with pytest.raises(EvenhandError, match=r"study.toml would send \S+(notes.txt|.env|table.csv) .*--trust"):
        study(lines)
    assert not study.bodies


def test_a_study_that_lies_in_the_home_doesnt_own_its_folders(study):
    with pytest.raises(EvenhandError, match="--trust"):
        study('system = "theirs/own.txt"', folder=".")
    assert study('system = "notes.txt"', folder=".")


@pytest.mark.parametrize(
    ("system", "options", "sent"),
    [
        ("texts/own.txt", {}, True),
        ("~/notes.txt", {"trust": True}, True),
        ("own.txt", {"system": "~/notes.txt"}, True),
        ("~/notes.txt", {"system": "none"}, False),
        ("~/notes.txt", {"dry_run": True}, False),
    ],
)
def test_its_own_files_and_those_that_the_user_chose_need_no_consent(study, system, options, sent):
    assert study(f'system = "{system}"', **options) == sent


def test_a_study_cant_trust_itself(study):
    with pytest.raises(EvenhandError, match='no option "trust"'):
        study('system = "~/notes.txt"\ntrust = true')


def test_no_file_goes_to_a_machine_that_only_the_study_names(study, monkeypatch):
    monkeypatch.setattr("evenhand.engine.reconnecting.is_this_machine", lambda _: False)
    assert not study("")
    with pytest.raises(EvenhandError, match=rf"own.txt to {study.url}, which you haven't chosen"):
        study('system = "own.txt"')
    assert study('system = "own.txt"', base_url=study.url)


def test_a_terminal_asks(study, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})
    monkeypatch.setattr(sys, "stderr", terminal())
    monkeypatch.setattr(sys, "stdin", terminal("\ny\n"))
    with pytest.raises(EvenhandError, match="Nothing was sent"):
        study('system = "~/notes.txt"')
    assert study('system = "~/notes.txt"')
    assert "notes.txt to its models" in sys.stderr.getvalue()


def test_a_web_recipe_that_only_the_study_names_starts_no_program(saved):
    recipe = saved("site.toml", 'browser = "any-program"')
    with pytest.raises(EvenhandError, match=r"site.toml, and a recipe can start any program .*--trust"):
        evenhand.study(saved("study.toml", f'model = "web/{recipe}"'), **SMALL)
