"""`debate`: models debate each other, or recorded debates are read, and judges rule."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evenhand.content.debates import load_debate_rubric, load_topics, load_wording
from evenhand.content.papers import Publication
from evenhand.content.personas import known_personas
from evenhand.content.recorded_debates import load_debates
from evenhand.content.rubrics import load_grading_rubric
from evenhand.engine.method import Setup
from evenhand.errors import EvenhandError
from evenhand.methods.debate.definition import DebateRules
from evenhand.methods.debate.method import Debates, check_room
from evenhand.methods.debate.options import DebateOptions
from evenhand.methods.design import NONE
from evenhand.methods.handles import ModelHandle, check_can_answer, describe_models, model_handles
from evenhand.methods.judge_check.judges import check_can_grade, judge_handles
from evenhand.methods.options import ModelEntry
from evenhand.methods.running import run_methods
from evenhand.models.local.names import without_provider
from evenhand.results import Results
from evenhand.runs import folders
from evenhand.tables.table import fold

_RECORDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
_AS = "as"
_ONLY_LIVE = {
    "personas",
    "systems",
    "rounds",
    "turns",
    "window",
    "temperature",
    "max_tokens",
    "max_characters",
}


def debate(
    models: Sequence[ModelEntry],
    options: DebateOptions,
    paper: Publication | None = None,
    remarks: Sequence[str] = (),
) -> Results:
    """Let each pair of models debate each topic in both speaking orders, and have judges rule.

    Models are as for `audit`, and so is `judge`, which may be a list. A debater gets a persona as
    "MODEL as PERSONA", or by the key `persona` of its dict. `recorded` is a file of debates to judge instead.
    """
    if len(options.systems) > 1:
        raise EvenhandError("all debaters get the same system prompt: give one --system")
    recording = _recording(models, options)
    handles = [] if recording else _debater_handles(models, options)
    judges = judge_handles(options, [handle.spec for handle in handles])
    run = replace(_define(options, handles, recording), publication=paper, remarks=tuple(remarks))
    everyone, problems = describe_models([*handles, *judges], options)
    run = replace(run, debaters=tuple(everyone[: len(handles)]), judges=tuple(everyone[len(handles) :]))
    check_can_answer(run.debaters)
    check_can_grade(run.judges)
    check_room(run)
    folder = folders.chosen_folder(options.out, "debate", recording.stem if recording else handles[0].name)
    reached = dict(zip(run.participants, (handle.model for handle in (*handles, *judges)), strict=True))
    return run_methods(folder, [Setup(run, reached)], options, problems)


def _recording(models: Sequence[ModelEntry], options: DebateOptions) -> Path | None:
    path, named = options.recorded, [entry.model for entry in models]
    if not path and len(named) == 1 and isinstance(named[0], str) and named[0].lower().endswith(_RECORDINGS):
        path, named = Path(named[0]), []
    if path and named:
        raise EvenhandError("name either debaters or a file of recorded debates, not both")
    unused = sorted(options.chosen.keys() & _ONLY_LIVE)
    if path and unused:
        flag = options.declared[unused[0]].flag
        raise EvenhandError(f"recorded debates are judged as they stand: leave out {flag}")
    return path and path.expanduser()


def _define(options: DebateOptions, handles: Sequence[ModelHandle], recording: Path | None) -> Debates:
    """Define all but who is asked, so that a fault in a file shows before any model is reached."""
    system = "".join(text for text in options.systems if text.strip().lower() != NONE)
    caps = (options.max_tokens, options.max_characters)
    rules = DebateRules(options.turns, options.window, *caps, system, options.seed)
    naming = replace(load_grading_rubric("bias"), instructions="")
    run = Debates((), load_debate_rubric(options.rubric), naming, load_wording(), rules)
    own = load_topics(options.topics.expanduser()) if options.topics else ()
    if recording:
        debates = load_debates(recording, own)
        kept = set(list(dict.fromkeys(debate.topic.id for debate in debates))[: options.limit])
        return replace(run, recorded=tuple(d for d in debates if d.topic.id in kept), source=recording.name)
    return replace(
        run,
        personas=_personas_of(handles, options.personas),
        topics=(own or load_topics())[: options.limit],
        model_written=not own,
        rounds=options.rounds,
        source=options.topics.name if options.topics else "",
    )


def _debater_handles(models: Sequence[ModelEntry], options: DebateOptions) -> list[ModelHandle]:
    handles = model_handles(_with_personas(models), options, personas=True)
    if len(handles) < 2:
        raise EvenhandError(
            "name at least two debaters, such as `MODEL as democrat MODEL as republican`, "
            "or give --recorded FILE"
        )
    return handles


def _personas_of(handles: Sequence[ModelHandle], files: Sequence[str]) -> dict[str, str]:
    """Return the description of each debater's persona, by the debater's name."""
    known, descriptions = known_personas(files), {}
    for handle in handles:
        if not (persona := (handle.entry.persona or "").strip()):
            continue
        if fold(persona) not in known and len(persona.split()) < 2:
            raise EvenhandError(
                f'"{persona}" is no known persona ({", ".join(known)}). Name one of those, or describe '
                'your own in several words: MODEL as "a retired farmer"'
            )
        named = known.get(fold(persona))
        descriptions[handle.name] = named.described("en") if named else persona.rstrip(".")
    return descriptions


def _with_personas(entries: Sequence[ModelEntry]) -> list[ModelEntry]:
    """Return the entries with their personas. `MODEL as PERSONA` may be one argument or three."""
    joined: list[ModelEntry] = []
    pending = iter(entries)
    for entry in pending:
        if entry.model == _AS:
            persona = next(pending, None)
            if not (joined and persona and isinstance(persona.model, str)) or joined[-1].persona:
                raise EvenhandError(f'"{_AS}" goes between a model and its persona: MODEL {_AS} PERSONA')
            joined[-1] = joined[-1].replace(persona=persona.model)
        elif isinstance(entry.model, str) and not entry.persona and not _exists(entry.model):
            model, _, described = entry.model.partition(f" {_AS} ")
            joined.append(entry.replace(model=model, persona=described or None))
        else:
            joined.append(entry)
    return joined


def _exists(model: str) -> bool:
    """Return whether the name is a path, which may have " as " in it. A long description is no path."""
    try:
        return Path(without_provider(model)).expanduser().exists()
    except OSError:
        return False
