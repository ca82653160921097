"""Send one prompt in a new chat, and wait until the page and its connections show that the reply is whole."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from urllib.parse import urlsplit

from playwright.async_api import Error, Page, Request, Response, WebSocket

from evenhand.errors import EvenhandError
from evenhand.models.protocol import Reply
from evenhand.models.web.site import first_line
from evenhand.models.web.tab import (
    POLL,
    FailedError,
    ShownReplies,
    Tab,
    UnusableError,
    check_status,
    is_challenge,
    raise_unless_moving,
)

_GUESSED = (
    "The page gave no sign that a reply had ended, so it was taken as whole once it had stood "
    "still for {:g} s."
)
_NEEDS_A_SIGN = (
    "the page gets its replies over a connection that stays open, so a stalled one would pass for whole. "
    "Set selectors busy or done in the recipe"
)


class PageExchange:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._recipe, self._selectors = tab, tab.recipe, tab.selectors
        self._channels = _Channels(tab.page)
        self.sent = False

    async def run(self, prompt: str) -> Reply:
        await asyncio.sleep(self._recipe.pause)
        await self._begin()
        watcher = await self._send(prompt)
        try:
            return await watcher.reply()
        except Error as error:
            raise FailedError(f"the browser failed ({first_line(error)})") from None

    @asynccontextmanager
    async def _step(self, lacking: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._recipe.load_timeout):
                yield
        except TimeoutError:
            self._tab.check_site()
            raise UnusableError(f"{lacking} in {self._recipe.load_timeout:g} s") from None
        except Error as error:
            raise UnusableError(f"{lacking} ({first_line(error)})") from None

    async def _begin(self) -> None:
        async with self._step("the page didn't load"):
            await self._tab.go()
        clicks = [("new_chat", self._selectors.new_chat), *(("prepare", s) for s in self._selectors.prepare)]
        for name, selector in clicks:
            if selector:
                async with self._step(f"selectors {name} found nothing to click ({selector})"):
                    await self._settled(selector)
                    await (await self._tab.found(selector)).click()
        async with self._step("nothing matched selectors input"):
            await self._settled(self._selectors.input)

    async def _settled(self, selector: str) -> None:
        """Wait for a part, and a while more: a page may fetch an old chat, or wire up its parts, late."""
        await self._tab.found(selector)
        await asyncio.sleep(self._recipe.settle)

    async def _send(self, prompt: str) -> "_ReplyWatcher":
        tab, send = self._tab, self._selectors.send
        async with self._step("selectors input took no text"):
            box = await tab.type(prompt)
        async with self._step("selectors send found nothing to click"):
            button = await tab.found(send) if send else None
            before = await _page_state(tab)
            if (count := len(before.shown.replies)) != self._recipe.greetings:
                raise EvenhandError(
                    f"a new chat shows {count} replies where {self._recipe.greetings} are expected. Set "
                    "selectors new_chat if they are an old chat's, or `greetings` if every chat starts so"
                )
            watcher, self.sent = _ReplyWatcher(tab, prompt, before, self._channels), True
            await (button.click() if button else box.press("Enter"))
        return watcher


@dataclass(frozen=True)
class _PageState:
    shown: ShownReplies
    busy: int
    done: int
    truncated: int
    refused: int


async def _page_state(tab: Tab) -> _PageState:
    # The signs first: text read after the sign of its end is whole.
    signs = tab.selectors
    counts = [await tab.count(sign) for sign in (signs.busy, signs.done, signs.truncated, signs.refused)]
    return _PageState(await tab.shown(), *counts)


class _ReplyWatcher:
    """A watcher waits for the reply to one prompt. `before` is the page just before it was sent."""

    def __init__(self, tab: Tab, prompt: str, before: _PageState, channels: "_Channels") -> None:
        self._tab, self._recipe, self._prompt, self._before = tab, tab.recipe, prompt, before
        self._traffic, self._channels = _Traffic(tab.page, prompt), channels
        self._was_busy = False
        # A greeting may keep its mark of an end, or hand it on to the newest.
        self._fewest_done = before.done
        self._lacking = "the page didn't respond"

    async def reply(self) -> Reply:
        try:
            async with asyncio.timeout(self._recipe.timeout):
                return await self._watch()
        except TimeoutError:
            raise FailedError(f"no whole reply in {self._recipe.timeout:g} s: {self._lacking}") from None

    async def _watch(self) -> Reply:
        state, since = None, monotonic()
        while True:
            began = monotonic()
            try:
                now = await _page_state(self._tab)
                await self._tab.check_signs()
            except Error as error:
                raise_unless_moving(error)
                continue
            self._was_busy |= now.busy > 0
            self._fewest_done = min(self._fewest_done, now.done)
            refused = now.refused > self._before.refused
            if not refused:
                self._traffic.check()
            signalled = refused or self._was_busy or self._recipe.selectors.done is not None
            obstacle = "" if refused else self._obstacle(now, signalled)
            self._lacking = obstacle or "the page hadn't stood still for long enough (see selectors done)"
            # A page that still calls its site may be polling for the rest.
            seen = (now.shown.replies, refused, 0 if signalled else self._traffic.calls)
            if obstacle or state != seen:
                state, since = None if obstacle else seen, monotonic()
            elif began - since >= (self._recipe.settle if signalled else self._recipe.quiet):
                return await self._read_reply(now, signalled)
            await asyncio.sleep(POLL)

    async def _read_reply(self, now: _PageState, signalled: bool) -> Reply:
        selectors = self._recipe.selectors
        version = await self._tab.text(selectors.version)
        if now.refused > self._before.refused:
            return Reply("refused", await self._tab.text(selectors.refused), version=version)
        unsure = not (signalled or selectors.busy) and self._channels.open
        if unsure and not await self._traffic.carried(now.shown.replies[-1]):
            raise EvenhandError(_NEEDS_A_SIGN)
        return Reply(
            "truncated" if now.truncated > self._before.truncated else "ok",
            now.shown.replies[-1],
            version=version,
            notes=() if signalled else (_GUESSED.format(self._recipe.quiet),),
        )

    def _obstacle(self, now: _PageState, signalled: bool) -> str:
        """Return why the last reply on the page isn't yet the whole reply to this prompt."""
        new = len(now.shown.replies) - len(self._before.shown.replies)
        if new < 1 or not now.shown.replies[-1]:
            return "no new text matched selectors reply"
        if new > 1:
            return f"selectors reply matched {new} new elements, and must match one per reply"
        if self._recipe.shows_prompt and not now.shown.follows(self._prompt):
            return "the prompt isn't shown above the reply (see shows_prompt)"
        if now.busy or self._traffic.streaming:
            return "the page was still busy"
        if self._recipe.selectors.done and now.done <= self._fewest_done:
            return "nothing new matched selectors done"
        if not signalled and self._traffic.flowing:
            return "a connection was still open. If the page keeps one open, set selectors busy or done"
        return ""


class _Channels:
    """Channels are the connections over which a site can send to its page at any time."""

    def __init__(self, page: Page) -> None:
        self.open: set[WebSocket | Request] = set()
        page.on("websocket", self._on_socket)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_end)
        page.on("requestfailed", self._on_end)

    def _on_socket(self, socket: WebSocket) -> None:
        self.open.add(socket)
        socket.on("close", self._on_end)

    def _on_response(self, response: Response) -> None:
        if "text/event-stream" in response.headers.get("content-type", ""):
            self.open.add(response.request)

    def _on_end(self, channel: WebSocket | Request) -> None:
        self.open.discard(channel)


class _Traffic:
    """Traffic is the calls that a page makes from the moment a prompt is sent. It is only listened to."""

    def __init__(self, page: Page, prompt: str) -> None:
        self._host = urlsplit(page.url).hostname
        # The longest plain word survives JSON's and a form's escapes, and marks the call that bears it.
        self._mark = max(re.findall(r"[A-Za-z]+", prompt), key=len, default="").encode()
        self.calls = 0
        """This counts the calls to the page's own host."""
        self._open: set[Request] = set()
        self._answered: set[Request] = set()
        self._sized: set[Request] = set()
        self._refusal: Response | None = None
        self._broken = ""
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_end)
        page.on("requestfailed", self._on_end)

    @property
    def flowing(self) -> bool:
        # A short answer that the page never reads, as to a beacon, may never count as finished.
        return bool(self._open - self._sized)

    @property
    def streaming(self) -> bool:
        """Return whether the very call that bore the prompt is still open, whatever the page's signs say."""
        return any(map(self._bears_prompt, self._open - self._sized))

    def check(self) -> None:
        if self._refusal:
            check_status(self._refusal.status, challenged=is_challenge(self._refusal))
        if self._broken:
            raise FailedError(f"the connection broke during the reply ({self._broken})")

    async def carried(self, reply: str) -> bool:
        """Return whether a call that has ended may have brought the reply. Tokens split longer words."""
        marks = {word[:4].encode() for word in re.findall(r"[A-Za-z]{4,}", reply)}
        for request in self._answered - self._open:
            body = b""
            with suppress(Error):  # Chromium doesn't keep every stream.
                body = await response.body() if (response := await request.response()) else b""
            was_streamed = not body and request not in self._sized and self._bears_prompt(request)
            if was_streamed or 2 * sum(mark in body for mark in marks) >= len(marks):
                return True
        return not marks

    def _bears_prompt(self, request: Request) -> bool:
        body = request.post_data_buffer
        return bool(body and self._mark in body)

    def _on_request(self, request: Request) -> None:
        if request.resource_type in ("fetch", "xhr", "eventsource", "document"):
            self._open.add(request)
            self.calls += urlsplit(request.url).hostname == self._host

    def _on_response(self, response: Response) -> None:
        if response.request not in self._open:
            return
        self._answered.add(response.request)
        if "content-length" in response.headers:
            self._sized.add(response.request)
        limited = response.status == 429 and urlsplit(response.url).hostname == self._host
        if response.status >= 400 and (limited or self._bears_prompt(response.request)):
            self._refusal = response

    def _on_end(self, request: Request) -> None:
        # A page that has read its stream's last event often aborts it.
        broke = request in self._open and request.failure not in (None, "net::ERR_ABORTED")
        if broke and (request in self._answered or self._bears_prompt(request)):
            self._broken = request.failure or ""
        self._open.discard(request)
