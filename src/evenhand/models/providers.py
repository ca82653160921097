"""Find the provider for `provider/name`, here or in another package. Each is imported only when used."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from threading import Event

from evenhand.errors import EvenhandError
from evenhand.models.hosted.endpoint import SERVICES
from evenhand.models.local.names import LOCAL_PROVIDERS
from evenhand.models.protocol import Deliver, KeyedRequest, Model, ModelInfo, ModelSpec, Reply
from evenhand.models.random import Random
from evenhand.models.secrets import environment_keys, scrub, url_secrets
from evenhand.text import storable

_GROUP = "evenhand.providers"
_BUILT_IN = dict.fromkeys(SERVICES, "evenhand.models.hosted.openai:OpenAI") | {
    "anthropic": "evenhand.models.hosted.anthropic:Anthropic",
    **dict.fromkeys(LOCAL_PROVIDERS, "evenhand.models.hf:HuggingFace"),
    "web": "evenhand.models.web:Web",
}


def connect(spec: ModelSpec) -> Model:
    provider, _, name = spec.model.partition("/")
    if spec.model == "random":
        return Random()
    if provider in _BUILT_IN and name:
        model: Model = resolve_name(_BUILT_IN[provider])(spec)
        return model
    if provider == "python":
        raise EvenhandError(
            f"{spec.model} is a Python function: call evenhand with it and the same `out` again"
        )

    if name and (plugin := _find_plugin(provider, spec)):
        return plugin
    providers = [*SERVICES, *sorted(entry_points(group=_GROUP).names)]
    raise EvenhandError(
        f'unknown model "{spec.model}": write hf/ORG/NAME, hf/./FOLDER, gguf/FILE, web/RECIPE.toml, '
        f"random or PROVIDER/NAME, where PROVIDER is one of {', '.join(providers)}. "
        "openai/NAME with --base-url reaches any compatible server"
    )


def _find_plugin(provider: str, spec: ModelSpec) -> Model | None:
    found = list(entry_points(group=_GROUP, name=provider))
    if len(found) > 1:
        packages = " and ".join(sorted(map(_package, found)))
        raise EvenhandError(f"{spec.model}: {packages} both provide {provider}/. Uninstall one.")
    return _Plugin(found[0], spec) if found else None


class _Plugin:
    """A plugin wraps another package's model, names the package in errors, and takes keys out of replies."""

    def __init__(self, entry: EntryPoint, spec: ModelSpec) -> None:
        self._entry, self._name = entry, spec.model
        self._secrets = environment_keys(spec.api_key_env)
        self._ours: Exception | None = None
        with self._blamed("couldn't be loaded"):
            self._secrets += url_secrets(spec.base_url or "")
            model = entry.load()(spec)
            if not isinstance(model, Model):
                raise TypeError(f"it gave {type(model).__name__}, which lacks describe, ask or close")
        self._model = model

    def describe(self) -> ModelInfo:
        with self._blamed("couldn't describe the model"):
            info = self._model.describe()
            if not isinstance(info, ModelInfo):
                raise TypeError(f"it gave {type(info).__name__}, not ModelInfo")
            return replace(info, identity=self._clean(info.identity), reached=self._clean(info.reached))

    def ask(self, requests: Iterable[KeyedRequest], deliver: Deliver, stop: Event) -> None:
        def draw() -> Iterator[KeyedRequest]:
            with self._not_blamed():
                yield from requests

        def deliver_checked(key: str, reply: Reply) -> None:
            if not isinstance(reply, Reply):
                raise TypeError(f"it delivered {type(reply).__name__}, not Reply")
            if reply.status not in ("ok", "truncated", "refused", "failed"):
                raise ValueError(f'it delivered a reply with the unknown status "{reply.status}"')
            text = scrub(storable(reply.text), self._secrets, prose=reply.status != "failed")
            version, sent, *notes = map(self._clean, (reply.version, reply.sent, *reply.notes))
            with self._not_blamed():
                deliver(key, replace(reply, text=text, version=version, sent=sent, notes=tuple(notes)))

        with self._blamed("failed"):
            self._model.ask(draw(), deliver_checked, stop)

    def close(self) -> None:
        with self._blamed("couldn't be closed"):
            self._model.close()

    def _clean(self, text: str) -> str:
        return scrub(text, self._secrets, prose=True)

    @contextmanager
    def _not_blamed(self) -> Iterator[None]:
        """Let our own errors, such as a full disk, pass through the plugin's code unchanged."""
        try:
            yield
        except Exception as error:
            self._ours = error
            raise

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if error is self._ours:
                raise
            package, message = _package(self._entry), str(error)
            if not isinstance(error, EvenhandError):
                message = (
                    f"{self._name}: the provider {self._entry.value} from the package {package} {what} "
                    f"({type(error).__name__}: {error}). Update {package}, or report this to its authors."
                )
            # Not chained: a traceback would show the message with its keys.
            raise EvenhandError(scrub(message, self._secrets)) from None


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
