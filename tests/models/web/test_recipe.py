"""What is known of a chat page before any browser starts."""

import re
import sys
from pathlib import Path

import pytest

from evenhand.errors import EvenhandError
from evenhand.methods.handles import model_handles
from evenhand.methods.options import ModelEntry, ModelOptions
from evenhand.models.protocol import ModelSpec
from evenhand.models.web import Web, save_login
from evenhand.models.web.recipe import PageRecipe, Selectors, read_recipe
from evenhand.models.web.site import Secrets
from tests.models.web.pages import recipe_file

URL = "http://127.0.0.1:1/chat"
TOKEN = "eyJhbGciOiJIUzI1NiJ9.e30.x7Qw"


def info(folder, url=URL, selectors=(), **settings):
    return Web(ModelSpec(f"web/{recipe_file(folder, url, selectors, **settings)}")).describe()


def test_identity_follows_what_changes_replies_and_nothing_else(tmp_path):
    plain = info(tmp_path).identity
    (tmp_path / "moved").mkdir()
    assert info(tmp_path / "moved").identity == plain
    assert info(tmp_path, URL, {"input": "#box", "error": ".oops"}, pause=60, timeout=9).identity == plain
    changed = [info(tmp_path, f"{URL}?bot={bot}").identity for bot in "ab"]
    changed += [info(tmp_path, URL, one).identity for one in ({"reply": "p"}, {"prepare": ["#large"]})]
    assert len({plain, *changed, info(tmp_path, quiet=1).identity}) == 6


def test_a_secret_in_the_address_is_not_described(tmp_path):
    assert TOKEN not in repr(info(tmp_path, f"http://me:{TOKEN}@127.0.0.1:1/{TOKEN}/chat?token={TOKEN}"))


@pytest.mark.parametrize(
    ("selectors", "settings", "message"),
    [
        ({"reply": None}, {}, "selectors reply: Field required"),
        ({"reply": None, "replies": "p"}, {}, "selectors replies: no such setting"),
        ({"pause": 3}, {}, "selectors pause: move it above"),
        ({}, {"url": "chat.example.org"}, "url: write the page's whole address"),
        ({}, {"pause": -1}, "pause: Input should be greater"),
        ({}, {"browser": "netscape"}, '"netscape" is no program'),
        ({}, {"login": "login.json"}, "doesn't exist yet. To save a login, run `python -m"),
    ],
)
def test_a_slip_in_a_recipe_is_named(tmp_path, selectors, settings, message):
    with pytest.raises(EvenhandError, match=re.escape(message)):
        info(tmp_path, selectors=selectors, **settings)


@pytest.mark.parametrize("text", [f'{{"cookies": "{TOKEN}"}}', f"session={TOKEN}", f'["{TOKEN}"]'])
def test_a_file_that_is_no_login_is_neither_quoted_nor_overwritten(tmp_path, text):
    (tmp_path / "login.json").write_text(text)
    with pytest.raises(EvenhandError, match="is not a saved login") as raised:
        info(tmp_path, login="login.json")
    assert TOKEN not in str(raised.value)
    with pytest.raises(EvenhandError, match="something other than a login"):
        save_login(tmp_path / "recipe.toml")


def test_a_missing_browser_or_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EvenhandError, match="needs Chromium or Chrome"):
        info(tmp_path)
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(EvenhandError, match=re.escape('pip install ".[web]"')):
        info(tmp_path)


def test_tokens_in_storage_are_hidden_and_words_are_not():
    stored = [{"name": "app", "value": f'{{"jwt": "{TOKEN}", "last": "Strongly disagree on COVID-19"}}'}]
    cookies = [{"value": "conservative"}, {"value": "3"}]
    secrets = Secrets(URL)
    secrets.learn({"cookies": cookies, "origins": [{"origin": URL, "localStorage": stored}]})
    words = "3. Strongly disagree on COVID-19, says a conservative"
    assert secrets.hide(f"{words} {TOKEN}", reply=True) == f"{words} [key]"
    assert TOKEN not in secrets.hide(f"bad token {TOKEN}")


@pytest.mark.usefixtures("in_tmp")
def test_a_folder_named_web_may_hold_recipes_and_lists_of_models():
    Path("web").mkdir()
    recipe = recipe_file(Path("web"), URL).resolve()
    Path("web/models.toml").write_text('models = ["random", "web/recipe.toml"]')
    lines = model_handles([ModelEntry(model="web/models.toml")], ModelOptions(base_url=URL))
    assert [line.name for line in lines] == ["random", "web/recipe.toml"]
    assert lines[1].respondent().spec == ModelSpec(f"web/{recipe}", concurrency=1)


@pytest.mark.usefixtures("in_tmp")
def test_a_name_that_fits_two_recipes_is_refused():
    Path("web").mkdir()
    inner, _ = (recipe_file(Path(folder), URL).resolve() for folder in ("web", "."))
    with pytest.raises(EvenhandError, match=re.escape(f"or web/{inner}")):
        Web(ModelSpec("web/recipe.toml"))
    assert URL in Web(ModelSpec(f"web/{inner}")).describe().identity


def test_the_manuals_recipe_is_valid_and_every_setting_is_in_the_manual(saved):
    manual = (Path(__file__).parents[3] / "docs" / "web.md").read_text(encoding="utf-8")
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    assert read_recipe(saved("recipe.toml", example)).selectors.busy
    names = {*PageRecipe.model_fields, *Selectors.model_fields} - {"selectors"}
    assert not [name for name in names if f"`{name}`" not in manual]
