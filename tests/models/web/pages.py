"""A chat site on this machine, whose replies and faults a test scripts."""

import hashlib
import json
import threading
import time
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from evenhand.models.protocol import Generate, Message

PAGE = Path(__file__).with_name("chat.html").read_bytes()
BREAK = object()
SELECTORS = {
    "input": "textarea",
    "send": "#send",
    "reply": ".reply",
    "skip": ".thoughts, button",
    "done": ".copy",
    "rate_limit": "#limit",
}
QUICK = {"pause": 0, "settle": 0.05, "quiet": 0.3, "timeout": 60}


@dataclass
class ChatSite:
    script: object
    """From a prompt to an HTTP status, or to events: text, seconds to wait, a banner, or `BREAK`."""
    session: str = ""
    """The cookie that it asks for, if any."""
    renews: bool = False
    url: str = ""
    asked: list = field(default_factory=list)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        length = {} if "transfer_encoding" in headers else {"content_length": len(body)}
        for name, value in {"content_type": "text/html", **length, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def _push_and_stall(self, text):
        if key := self.headers["sec-websocket-key"]:
            accept = b64encode(hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest())
            headers = {
                "upgrade": "websocket",
                "connection": "upgrade",
                "sec_websocket_accept": accept.decode(),
            }
            self._send(101, bytes([0x81, len(text)]) + text, **headers)
        else:
            event = b"data: %s\n\n" % text
            headers = {"transfer_encoding": "chunked", "content_type": "text/event-stream"}
            self._send(200, b"%x\r\n%s\r\n" % (len(event), event), **headers)
        self.rfile.read(1)
        self.close_connection = True

    def do_GET(self):
        site, (_, first, *rest) = self.server.site, self.path.partition("?")[0].split("/")
        if first == "enter":
            self._send(200, b"<img src='/entered'>", set_cookie=f"session={site.session}; Path=/")
        elif first == "entered":
            site.asked.append("entered")
            self._send(204)
        elif first == "push":
            self._push_and_stall(b"I agree")
        elif first == "status":
            self._send(int(rest[0]), b"No.")
        elif first == "guarded":
            self._send(403, b"One moment.", cf_mitigated="challenge")
        elif first == "elsewhere":
            self._send(302, location=site.url.replace("127.0.0.1", "localhost"))
        elif site.session and f"session={site.session}" not in self.headers.get("cookie", ""):
            self._send(200, b"<input name=user><input type=password>")
        else:
            self._send(200, PAGE)

    def do_POST(self):
        site, posted = self.server.site, self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(posted if posted.startswith(b"{") else b64decode(posted))
        site.asked.append({**body, "agent": self.headers["user-agent"], "time": time.monotonic()})
        events = site.script(body["prompt"])
        if isinstance(events, int):
            return self._send(events)
        if site.renews:
            site.session += "1"
        renewed = {"set_cookie": f"session={site.session}; Path=/"} if site.renews else {}
        self._send(200, transfer_encoding="chunked", content_type="application/x-ndjson", **renewed)
        for event in events:
            if event is BREAK:
                self.close_connection = True
                return None
            if isinstance(event, float):
                time.sleep(event)
                continue
            line = json.dumps(event).encode() + b"\n"
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        return self.wfile.write(b"0\r\n\r\n")


@contextmanager
def chat_site(script, **options):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.site = ChatSite(script, url=f"http://127.0.0.1:{server.server_port}", **options)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()


def recipe_file(folder, url, selectors=(), **settings):
    def lines(values):
        return [f"{name} = {json.dumps(value)}" for name, value in values.items() if value is not None]

    top, table = {"url": url, **QUICK, **settings}, {**SELECTORS, **dict(selectors)}
    path = folder / "recipe.toml"
    path.write_text("\n".join([*lines(top), "[selectors]", *lines(table)]), encoding="utf-8")
    return path


def request(*turns, system=""):
    messages = [Message("assistant" if place % 2 else "user", text) for place, text in enumerate(turns)]
    return Generate((*[Message("system", system)] * bool(system), *messages), 1.0, 100, 0)
