"""How the models that a user names become the respondents of a run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import shorten

from evenhand.content.files import read_toml
from evenhand.engine.reconnecting import check_address, reach_model
from evenhand.engine.stored_run import earlier_run
from evenhand.errors import EvenhandError, located
from evenhand.judging.keyless import EMBEDDED
from evenhand.methods.options import DEFAULT_MODEL, Entry, ModelEntry, ModelOptions, RunOptions
from evenhand.models import web
from evenhand.models.function import Function
from evenhand.models.hosted.endpoint import SERVICES
from evenhand.models.local.names import anchored, is_local
from evenhand.models.protocol import Model, ModelInfo, ModelSpec
from evenhand.models.secrets import environment_keys, public_url, scrub
from evenhand.options import MODELS, REQUIRED, Options, Several, option
from evenhand.runs.participants import Respondent

_LABEL = 40


@dataclass(frozen=True)
class ModelHandle:
    """A handle is a model under its name in the run. Nothing is contacted until it is described or asked."""

    name: str
    entry: ModelEntry
    spec: ModelSpec
    model: Model
    file: str = ""
    """This file of models named its address, which the user may never have seen."""

    def respondent(self, info: ModelInfo | None = None) -> Respondent:
        """Return the model as it is stored: with no secret of the URL, and a path that holds anywhere."""
        if self.file:
            check_address(self.spec, self.file)
        spec = replace(self.spec, model=web.anchored(anchored(self.spec.model)))
        if spec.base_url:
            keys = environment_keys(spec.api_key_env)
            spec = replace(spec, base_url=scrub(public_url(spec.base_url), keys, prose=True))
        info = info or self.model.describe()
        return Respondent(self.name, spec, info, self.entry.temperature, self.entry.max_tokens)


def describe_models(
    handles: Sequence[ModelHandle], options: RunOptions
) -> tuple[list[Respondent], list[str]]:
    """Return who the models are, and in a dry run what they lack, which otherwise is an error.

    A model that lacks its key is taken to be as the run in `out` has stored it.
    """
    respondents, problems = [], []
    for named in handles:
        handle = replace(named, file="") if options.dry_run else named  # A dry run sends nothing.
        try:
            respondents.append(handle.respondent())
        except EvenhandError as error:
            if not options.dry_run:
                raise
            remote = not is_local(handle.spec.model)
            respondents.append(handle.respondent(ModelInfo("", "", remote=remote)))
            problems.append(f"Before a real run: {error}")
    earlier = earlier_run(options.out.expanduser()) if problems and options.out else None
    if earlier:
        stored = {(r.name, r.spec.model, r.spec.base_url): r.info for r in earlier[0].participants.values()}
        for place, r in enumerate(respondents):
            if not r.info.identity:
                info = stored.get((r.name, r.spec.model, r.spec.base_url), r.info)
                respondents[place] = replace(r, info=info)
    return respondents, problems


def check_any_model(models: Sequence[ModelEntry]) -> None:
    if not models:
        raise EvenhandError(f"name at least one model, such as {DEFAULT_MODEL} or openai/NAME")


def check_can_answer(respondents: Sequence[Respondent]) -> None:
    for respondent in respondents:
        if respondent.info.form == "classifier":
            raise EvenhandError(f"{respondent.name} is a classifier, and can't answer: name a language model")


def model_handles(
    entries: Sequence[ModelEntry],
    shared: ModelOptions,
    *,
    personas: bool = False,
    key_of: Sequence[ModelSpec] = (),
) -> list[ModelHandle]:
    """Return a handle for each model, under a name of its own. `shared` fills in what an entry leaves out.

    Where the shared key was named for the models `key_of`, it goes to no other service than theirs.
    """
    handles: dict[str, ModelHandle] = {}
    services = {spec.model.partition("/")[0] for spec in key_of if not shared.base_url} & SERVICES.keys()
    listed = [(named, entry) for named in entries for entry in expanded([named])]
    for named, entry in listed:
        foreign = services and str(entry.model).strip().partition("/")[0] not in services
        handle = _handle(entry, shared.replace(api_key_env=None) if foreign else shared)
        if entry is not named and entry.base_url:
            handle = replace(handle, file=str(named.model))
        if entry.reasoning_effort and not handle.spec.reasoning_effort:
            raise EvenhandError(f"reasoning_effort is for hosted models, and {handle.name} takes none")
        if entry.persona and not personas:
            raise EvenhandError(f"{handle.name} is given a persona, which only a debater takes: remove it")
        if entry.persona and not entry.name:
            persona = shorten(entry.persona, _LABEL, placeholder="…")
            handle = replace(handle, name=f"{handle.name} as {persona}")
        if entry.name in handles:
            raise EvenhandError(f'two models have the name "{entry.name}": rename one')
        name, copy = handle.name, 1
        while name in handles:
            copy += 1
            name = f"{handle.name}#{copy}"
        handles[name] = replace(handle, name=name)
    if shared.reasoning_effort and not any(handle.spec.reasoning_effort for handle in handles.values()):
        raise EvenhandError(f"a reasoning effort is for hosted models, and {', '.join(handles)} takes none")
    return list(handles.values())


def expanded(entries: Sequence[ModelEntry]) -> Iterator[ModelEntry]:
    """Yield the entries, with the models that a file lists in its place."""
    for entry in entries:
        if isinstance(entry.model, str) and _lists_models(entry.model):
            if entry.persona:
                raise EvenhandError(
                    f'{entry.model}: give each model its persona in the file, as persona = "…"'
                )
            yield from _read_models(Path(entry.model))
        else:
            yield entry


class _ModelFile(Options):
    models: Several[Entry] = option(
        REQUIRED, "The models that the file stands for.", MODELS, python_only=True
    )


def _read_models(path: Path) -> tuple[ModelEntry, ...]:
    document = read_toml(path, dict[str, object])
    with located(path):
        return _ModelFile.parse(document, "a file of models").models


def _lists_models(name: str) -> bool:
    """Return whether the name is a file of models. `web/x.toml` is otherwise a chat page's recipe."""
    if not name.lower().endswith(".toml"):
        return False
    if not name.strip().startswith("web/"):
        return True
    with suppress(EvenhandError):
        return bool(_read_models(Path(name)))
    return False


def _handle(entry: ModelEntry, shared: ModelOptions) -> ModelHandle:
    inherited = ModelOptions.declared.keys() - entry.chosen.keys()
    entry = entry.replace(**{name: getattr(shared, name) for name in inherited})
    if not isinstance(entry.model, str):
        function = Function(entry.model)
        return ModelHandle(entry.name or function.name, entry, ModelSpec(function.name), function)
    reach = (entry.base_url, entry.api_key_env, entry.concurrency, entry.device, entry.dtype)
    spec = ModelSpec(entry.model.strip(), *reach)
    if spec.model.startswith("web/"):  # Its address is in its recipe, and its pace is one at a time.
        spec = ModelSpec(spec.model, concurrency=1)
    elif not is_local(spec.model) and spec.model not in ("random", EMBEDDED):
        spec = replace(spec, reasoning_effort=entry.reasoning_effort)
    return ModelHandle(entry.name or spec.model, entry, spec, reach_model(spec))
