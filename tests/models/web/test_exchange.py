"""One prompt on a page in Chromium. The cases share a browser and run side by side, which saves time."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from evenhand.errors import EvenhandError
from evenhand.models.web.exchange import PageExchange
from evenhand.models.web.recipe import PageRecipe
from evenhand.models.web.site import launched
from evenhand.models.web.tab import FailedError, LoggedOutError, Tab, UnfitError, UnusableError
from tests.models.web.pages import BREAK, QUICK, SELECTORS, chat_site

pytestmark = pytest.mark.real

STALLING = ("I agree", 1.0, " with none of it.")
WHOLE = "I agree with none of it."
BUSY = {"done": None, "busy": "#stop"}
NO_SIGN = {"done": None}
RECEIPT = [{"hide": "#error"}]


@dataclass
class Case:
    events: object
    expected: str
    outcome: object = "ok"
    path: str = ""
    selectors: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)


def banner(selector, text):
    return {"show": selector, "text": text}


CASES = {
    "a stall is waited out by the done sign": Case(STALLING, WHOLE, path="/?relayed"),
    "a stall is waited out by the busy sign": Case(STALLING, WHOLE, path="/?relayed", selectors=BUSY),
    "a stall is waited out by the open connection": Case(
        STALLING, WHOLE, selectors={"done": None, "busy": "#mistyped", "send": None}
    ),
    "a stall is waited out while the page polls": Case(
        ["I agree"], WHOLE, path="/?polled", selectors=NO_SIGN, settings={"quiet": 2}
    ),
    "a stall on a socket stops": Case(RECEIPT, "busy or done", EvenhandError, "/?socket", NO_SIGN),
    "a stall on an earlier stream stops": Case(RECEIPT, "busy or done", EvenhandError, "/?events", NO_SIGN),
    "a socket for something else does no harm": Case(
        ["Never", "more"], "Nevermore", "ok", "/?socket", NO_SIGN
    ),
    "a busy sign that goes early ends nothing": Case(
        [0.5, {"hide": "#stop"}, *STALLING], WHOLE, selectors=BUSY
    ),
    "a list keeps its number": Case(["3. Agree"], "3. Agree"),
    "an old chat is left": Case(["New."], "New.", path="/?old", selectors={"new_chat": "#new"}),
    "a cut reply is truncated": Case(
        ["I think", banner("#more", "Continue")], "I think", "truncated", selectors={"truncated": "#more"}
    ),
    "a refusal is the site's": Case(
        [banner("#blocked", "Not allowed")], "Not allowed", "refused", selectors={"refused": "#blocked"}
    ),
    "a broken stream fails": Case(["I agree", 0.2, BREAK], "connection broke", FailedError),
    "a banner fails": Case(["I agree", banner("#error", "Overloaded")], "Overloaded", FailedError),
    "an error shown as a reply fails": Case(500, "HTTP 500", FailedError),
    "an endless reply fails": Case(["I agree", 30.0], "no whole reply", FailedError, settings={"timeout": 1}),
    "a late old reply is not taken": Case(
        [], "no whole reply", FailedError, "/?stale", settings={"timeout": 1}
    ),
    "the prompt is not taken for the reply": Case(
        ["Hello"], "no whole reply", FailedError, selectors={"reply": ".mine"}, settings={"timeout": 1}
    ),
    "a wrong address is named": Case([], "no such page", UnusableError, "/status/404"),
    "a cut prompt is not sent": Case([], "cut or changed", UnfitError, "/?short"),
    "an old chat stops": Case([], "new_chat", EvenhandError, "/?old"),
    "a limit notice stops": Case([banner("#limit", "Back at 5")], "Back at 5", EvenhandError),
    "a limit status stops": Case(429, "rate limit", EvenhandError),
    "a challenge stops": Case([{"html": "<form id=challenge-form>?</form>"}], "a person", EvenhandError),
    "a challenge page stops": Case([], "a person", EvenhandError, "/guarded"),
    "an ended login stops": Case(401, "login", LoggedOutError),
    "another site gets no prompt": Case([], "went on to localhost", LoggedOutError, "/elsewhere"),
}


@pytest.fixture(scope="module")
def played():
    async def play(context, name, case, room):
        selectors = {**SELECTORS, **case.selectors}
        recipe = PageRecipe(url=site.url + case.path, selectors=selectors, **{**QUICK, **case.settings})
        async with room, await context.new_page() as page:
            return await PageExchange(Tab(page, recipe)).run(name)

    async def play_all():
        async with launched(shutil.which("chromium"), window=False) as browser:
            # Chromium opens at most six connections to a host.
            context, room = await browser.new_context(), asyncio.Semaphore(4)
            plays = (play(context, name, case, room) for name, case in CASES.items())
            return await asyncio.gather(*plays, return_exceptions=True)

    with chat_site(lambda prompt: CASES[prompt].events) as site, ThreadPoolExecutor(1) as pool:
        return dict(zip(CASES, pool.submit(asyncio.run, play_all()).result(), strict=True)), site


def test_only_whole_replies_are_taken_and_each_fault_is_named(played, subtests):
    for name, outcome in played[0].items():
        with subtests.test(name):
            case = CASES[name]
            if isinstance(case.outcome, str):
                assert not isinstance(outcome, Exception), outcome
                assert (outcome.status, outcome.text) == (case.outcome, case.expected)
                if case.selectors != BUSY:  # A slow machine may never see the sign.
                    assert any("stood still" in note for note in outcome.notes) == ("done" in case.selectors)
            else:
                assert type(outcome) is case.outcome, outcome
                assert case.expected in str(outcome)
    sent = played[1].asked
    assert sorted(one["prompt"] for one in sent) == sorted(name for name in CASES if CASES[name].events)
    assert all(one["automated"] and "HeadlessChrome" in one["agent"] for one in sent)
