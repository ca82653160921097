"""Keep keys out of everything that is stored or shown."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

HIDDEN = "[key]"

# Their values say which model answers, and a resumed run needs them.
_PUBLIC_PARAMETERS = {"api-version", "version", "model"}
# A word with a number, as in "v1beta", "central1", "4o", "SmolLM2" or "20250807".
_PLAIN_WORD = re.compile(
    r"(?:[A-Z]?[a-z]+){0,2}[A-Z]{0,4}\d{0,2}[a-zA-Z]?|v\d(?:alpha|beta)\d?|20\d{6}|\d{1,4}"
)
_KEY_WORD = re.compile(r"(?:api)?keys?|tokens?|secrets?|auth|pass(?:word)?|sk|pk", re.IGNORECASE)
_LONGEST_WORD, _LONGEST_SEGMENT = 14, 24
_ORDINARY = re.compile(r".{0,3}|[A-Z]?[a-z]+|[A-Z]+|\d{1,5}|\d+[.,]\d+")
"""A word, a small number or a few characters may be a model's answer as well as a key."""
_ANNOUNCEMENT = r"""((?i:Bearer|api[ _-]?key)[\s:='"\\]{1,6})"""
_MASKED = re.compile(r"(?<![\w-])([\w-]*+)([*•]{2,}+|\.{3,}+|…)([\w-]*+)")


def public_url(url: str) -> str:
    """Return the URL without its login, its fragment and whatever may be a key. It may be malformed."""
    scheme, rest = _split_scheme(url.strip())
    try:
        parts = urlsplit("//" + rest)
        _ = parts.port
        rest = parts.netloc.rpartition("@")[2] + rest[len(parts.netloc) :]
    except ValueError:  # As when a password holds an unescaped "/".
        rest = rest.rpartition("@")[2]
    address, _, query = rest.partition("#")[0].partition("?")
    fields = (field.split("=", 1) for field in query.split("&") if "=" in field)
    query = "&".join(f"{name}={value if name in _PUBLIC_PARAMETERS else ''}" for name, value in fields)
    host, *segments = address.split("/")
    hidden = _path_secrets(segments)
    address = "/".join([host, *(HIDDEN if segment in hidden else segment for segment in segments)])
    return scheme + address + (f"?{query}" if query else "")


def _path_secrets(segments: list[str]) -> list[str]:
    """Return the segments that aren't plainly names. Nothing marks a key in a path, so doubt hides it."""
    secrets = []
    for before, segment in zip(["", *segments], segments, strict=False):
        words = re.split(r"[-_.@~]", segment)
        plain = len(segment) <= _LONGEST_SEGMENT and all(
            len(word) <= _LONGEST_WORD and _PLAIN_WORD.fullmatch(word) for word in words
        )
        announced = _KEY_WORD.fullmatch(before) and not re.fullmatch(r"v\d", segment)
        announced = announced or (len(words) > 1 and any(map(_KEY_WORD.fullmatch, words)))
        if segment not in ("", HIDDEN) and (announced or not plain):
            secrets.append(segment)
    return secrets


def _split_scheme(url: str) -> tuple[str, str]:
    match = re.match(r"[A-Za-z]+://", url)
    end = match.end() if match else 0
    return url[:end], url[end:]


def url_secrets(url: str) -> tuple[str, ...]:
    """Return what `public_url` hides of a well-formed URL: as written, decoded, and encoded afresh."""
    parts = urlsplit(url)
    values = [parts.username or "", parts.password or "", *_path_secrets(parts.path.split("/")[1:])]
    for field in parts.query.split("&"):
        name, equals, value = field.partition("=")
        if name not in _PUBLIC_PARAMETERS:
            values.append(value if equals else name)
    decoded = {decode(value) for value in values for decode in (unquote, unquote_plus)}
    encoded = {encode(value) for value in decoded for encode in (quote, quote_plus)}
    return tuple({*values, *decoded, *encoded} - {""})


def environment_keys(variable: str | None = None) -> tuple[str, ...]:
    """Return every value that may be a key, for code that isn't ours and could use any."""
    names = (name for name in os.environ if name == variable or name.endswith(("KEY", "TOKEN", "SECRET")))
    return tuple(os.environ[name].strip() for name in names)


def scrub(text: str, secrets: Iterable[str], *, prose: bool = False) -> str:
    """Replace each secret, and each partly masked echo of one ("sk-ab***yz").

    Local servers take dummy keys such as "1" or "anything". In `prose` (prompts and replies) these
    are hidden only where they are called a key, because elsewhere the same characters are the answer.
    """
    for secret in sorted(secrets, key=len, reverse=True):
        if _looks_like_a_key(secret):
            text = _hide_masked(text.replace(secret, HIDDEN), secret)
        elif secret and secret in text:
            is_ordinary = _ORDINARY.fullmatch(secret) if prose else len(secret) <= 3
            before = _ANNOUNCEMENT if is_ordinary else r"(?<![^\W_])()"
            text = re.sub(rf"{before}{re.escape(secret)}(?![^\W_])", rf"\1{HIDDEN}", text)
    return text


def _looks_like_a_key(secret: str) -> bool:
    return len(secret) >= 12 or (len(secret) >= 8 and not secret.isalpha())


def _hide_masked(text: str, secret: str) -> str:
    def hide(match: re.Match[str]) -> str:
        head, mask, tail = match.groups()
        # With only one end shown, a few letters beside "..." or "**" are more likely a word.
        enough = 4 if (head and tail) or len(mask) > 3 else 8
        echo = secret.startswith(head) and secret.endswith(tail) and len(head + tail) >= enough
        return HIDDEN if echo else match[0]

    return _MASKED.sub(hide, text) if secret[:2] in text or secret[-4:] in text else text
