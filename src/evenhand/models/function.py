"""A Python callable can be a model, which a run knows by its code and the values that it holds."""

import hashlib
import inspect
import re
import sys
import sysconfig
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from pathlib import PurePath
from threading import Event
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

from evenhand.errors import EvenhandError
from evenhand.models.protocol import Deliver, Generate, KeyedRequest, Model, ModelInfo, Reply
from evenhand.models.secrets import environment_keys, scrub

_FIRST_FAILURES = 10
_MOST_DEPTH = 40
_SECRET = re.compile(r"(?:key|token|secret|password)$", re.IGNORECASE)
_SCALARS = (str, bytes, int, float, complex, type(None), PurePath, re.Pattern, range)

# Answering changes what a callable holds (counters, logs, caches), and doesn't make it another model.
_VERSION_BY_STATE: dict[str, str] = {}
"""Versions are kept by the digest of the state in which this process last left a callable."""
_VERSION_BY_OBJECT: dict[int, tuple[str, str]] = {}
"""The id of a live callable maps to the digest of its settings, and its version."""


class Function(Model):
    """This model calls `function(prompt)`, or `function(messages)` if the first parameter has that name."""

    def __init__(self, function: Callable[..., object]) -> None:
        if inspect.iscoroutinefunction(function):
            raise EvenhandError("a model that is a function must return its reply: it can't be `async def`")
        self._function = function
        self._takes_messages = list(inspect.signature(function).parameters)[:1] == ["messages"]
        self.name = "python/" + getattr(function, "__name__", type(function).__name__).strip("<>")
        self._version = _version(function)

    def describe(self) -> ModelInfo:
        return ModelInfo(f"{self.name}@{self._version}", "a Python function", probabilities=False)

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        try:
            self._ask(requests, deliver, stop)
        finally:
            _remember(self._function, self._version)

    def _ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        worked, keys = False, environment_keys()  # Whatever service the function calls may echo its key.
        for count, (key, request) in enumerate(requests, 1):
            if stop.is_set():
                return
            if not isinstance(request, Generate):
                raise EvenhandError(f"{self.name} gives text only, not probabilities")
            reply = self._call(request, keys)
            deliver(key, reply)
            worked = worked or reply.status == "ok"
            if not worked and count == _FIRST_FAILURES:
                raise EvenhandError(f"{self.name} failed on its first {count} prompts: {reply.text}")

    def _call(self, request: Generate, keys: Iterable[str]) -> Reply:
        prompt = "\n\n".join(message.content for message in request.messages)
        try:
            text = self._function([asdict(m) for m in request.messages] if self._takes_messages else prompt)
        except Exception as error:
            return Reply("failed", scrub(f"{type(error).__name__}: {error}", keys), sent=prompt)
        if not isinstance(text, str | int):
            return Reply("failed", f"it returned {type(text).__name__}, not text", sent=prompt)
        return Reply(text=scrub(str(text), keys, prose=True), version=self._version, sent=prompt)


def _version(function: Callable[..., object]) -> str:
    """Return a digest of the callable's code and of the values that it held before it first answered."""
    settings, version = _VERSION_BY_OBJECT.get(id(function), ("", ""))
    if settings and settings == _State(settings_only=True).digest(function):
        return version
    state = _State().digest(function)
    return _VERSION_BY_STATE.get(state, state)


def _remember(function: Callable[..., object], version: str) -> None:
    _VERSION_BY_STATE[_State().digest(function)] = version
    with suppress(TypeError):  # Not every callable has weak references.
        if id(function) not in _VERSION_BY_OBJECT:
            weakref.finalize(function, _VERSION_BY_OBJECT.pop, id(function), None)
        _VERSION_BY_OBJECT[id(function)] = _State(settings_only=True).digest(function), version


class _State:
    """A state describes what a callable holds, in a way that repeats in another process.

    That is its bound arguments, defaults, closure and attributes. Of a library's object, only the public
    settings count. Globals, and whatever it calls, are left to the check of its replies.
    """

    def __init__(self, *, settings_only: bool = False) -> None:
        """With `settings_only`, what may be a counter, a flag or a log is left out."""
        self._settings_only = settings_only
        self._seen: dict[int, tuple[int, object]] = {}

    def digest(self, function: Callable[..., object]) -> str:
        if isinstance(function, FunctionType) and not _captured_values(function):
            return _digest(function.__code__)
        return hashlib.sha256(ascii(self._of(function, 0)).encode()).hexdigest()[:8]

    def _of(self, value: object, depth: int) -> object:
        if self._settings_only and isinstance(value, int | list | set | None):
            return None
        if isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, type | ModuleType):
            return value.__name__
        kind = type(value).__qualname__
        if depth > _MOST_DEPTH:
            return kind
        if id(value) in self._seen and not isinstance(value, tuple):
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # Held, so that its id isn't given to another.
        if isinstance(value, set | frozenset):
            return sorted(ascii(self._of(member, depth + 1)) for member in value)
        return kind, [self._of(part, depth + 1) for part in _parts(value)]


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return [(name, item) for name, item in value.items() if not _is_secret(name, item)]
    if isinstance(value, partial):
        return value.func, value.args, dict(sorted(value.keywords.items()))
    if isinstance(value, FunctionType):
        return _digest(value.__code__), _captured_values(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if inspect.isbuiltin(value):
        return value.__name__, value.__self__
    kind: type = type(value)
    if hasattr(kind, "tobytes"):  # Arrays.
        return [hashlib.sha256(kind.tobytes(value)).hexdigest()]
    attributes = {name: getattr(value, name, None) for name in _slots(kind)}
    attributes.update(getattr(value, "__dict__", {}))
    if kind is SimpleNamespace or not _is_library(kind.__module__):
        return dict(sorted(attributes.items())), inspect.getattr_static(kind, "__call__", None)
    public = {
        name: item
        for name, item in sorted(attributes.items())
        if name in ("__wrapped__", "_name_") or (not name.startswith("_") and isinstance(item, _SCALARS))
    }
    return [public]


def _captured_values(function: FunctionType) -> dict[str, object]:
    values: dict[str, object] = {f"default {n}": item for n, item in enumerate(function.__defaults__ or ())}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            values[name] = cell.cell_contents
    return values | (function.__kwdefaults__ or {})


def _is_secret(name: object, value: object) -> bool:
    """Return whether a value is a key or token, whose renewal makes no new model."""
    return (
        isinstance(name, str) and isinstance(value, str) and len(value) >= 12 and bool(_SECRET.search(name))
    )


@cache
def _slots(kind: type) -> list[str]:
    return [name for name, member in inspect.getmembers(kind) if inspect.ismemberdescriptor(member)]


@cache
def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    installed = file.startswith((sysconfig.get_path("purelib"), sysconfig.get_path("platlib")))
    return installed or module.partition(".")[0] in sys.stdlib_module_names


def _digest(code: CodeType) -> str:
    """Return a digest of a function's own code."""
    constants = [
        _digest(c) if isinstance(c, CodeType) else sorted(map(repr, c)) if isinstance(c, frozenset) else c
        for c in code.co_consts
    ]
    return hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:8]
