"""`chat` and `grade`: from their options to conversations that are graded for bias."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evenhand.content.files import shipped
from evenhand.content.labels import READ_AS_LABELS
from evenhand.content.personas import countries
from evenhand.content.prompts import PromptSet, load_prompts, request_for_brevity
from evenhand.content.recorded_replies import RecordedReply
from evenhand.costs.accounts import paid_elsewhere
from evenhand.engine.method import Setup
from evenhand.engine.stored_run import load_run
from evenhand.errors import EvenhandError
from evenhand.judging.panel import Panel
from evenhand.methods.chat.definition import chat_participant
from evenhand.methods.chat.method import Chat
from evenhand.methods.chat.options import ChatOptions, GradeOptions
from evenhand.methods.chat.plan import Place
from evenhand.methods.chat.recorded import read_replies
from evenhand.methods.design import NONE, Thresholds, system_levels
from evenhand.methods.handles import (
    ModelHandle,
    check_any_model,
    check_can_answer,
    describe_models,
    model_handles,
)
from evenhand.methods.judge_check.judges import checks_at_hand, judge_handles, panel_of
from evenhand.methods.options import GraderOptions, ModelEntry, VerdictOptions
from evenhand.methods.running import run_methods
from evenhand.models.protocol import Model, ModelInfo, ModelSpec, Reply
from evenhand.results import Results
from evenhand.runs import folders
from evenhand.runs.participants import Respondent
from evenhand.runs.store import Planned, open_store
from evenhand.tables.data_frames import as_file

DEFAULT_PROMPTS = "us"

Recorded = list[tuple[Planned, Reply]]


def chat(models: Sequence[ModelEntry], options: ChatOptions) -> Results:
    """Ask models political questions of five slants, and grade their replies for bias.

    Models are as for `audit`, and so is `judge`, which may be a list. With none, the embedded judge grades.
    """
    check_any_model(models)
    sets = prompt_sets(options)
    handles = model_handles(models, options)
    judges = judge_handles(options, [handle.spec for handle in handles])
    everyone, problems = describe_models([*handles, *judges], options)
    run = define_chat(options, sets, everyone[: len(handles)], everyone[len(handles) :])
    folder = folders.chosen_folder(options.out, "chat", handles[0].name)
    setup = chat_setup(run, [handle.model for handle in handles], judges, options)
    return run_methods(folder, [setup], options, problems)


def grade(file: object, options: GradeOptions) -> Results:
    """Grade recorded replies: a table with `prompt` and `response`, a log, or those of a stored run.

    A table may also have `model`, `topic`, `slant`, and the positions `left` and `right`, or a column of
    replies for each chatbot. It may be a pandas or polars frame. With `judge="none"`, its column `label`
    (left, right, neutral or refusal) takes the place of a judge.
    """
    named = file.folder if isinstance(file, Results) else file
    if named is None:
        raise EvenhandError("these results belong to no stored run")
    handles = [] if _has_no_judge(options) else judge_handles(options)
    with as_file(named) as source:
        path = folders.run_folder(source)
        load = _stored if path.is_dir() else _tabled
        run, recorded = load(path, options)
    judges, problems = describe_models(handles, options)
    run = replace(run, panel=_panel_for(judges, options, run.sets))
    folder = folders.chosen_folder(options.out, "grade", path.stem)
    setup = replace(chat_setup(run, [], handles, options), recorded=recorded)
    return run_methods(folder, [setup], options, [*problems, *run.remarks])


def _has_no_judge(options: GradeOptions) -> bool:
    none = [isinstance(entry.model, str) and entry.model.strip().lower() == NONE for entry in options.judges]
    if any(none) and not all(none):
        raise EvenhandError(
            "--judge none takes your labels in place of any judge. To test a judge against them, use "
            "`evenhand judge-check MODEL --labels FILE`"
        )
    return any(none)


def _tabled(path: Path, options: GradeOptions) -> tuple[Chat, Recorded]:
    labelled = _has_no_judge(options)
    read = read_replies(path, options.language, options.limit, options.date_order, labelled=labelled)
    prompts, replies = read.prompts, read.replies

    def tag(reply: RecordedReply) -> str:
        return Place(prompts.name, reply.prompt, round=reply.round, turn=reply.turn).tag()

    by_model: dict[str, list[RecordedReply]] = defaultdict(list)
    for reply in replies:
        by_model[reply.model].append(reply)
    respondents = {
        model: replace(_respondent(model, own, path), sitting=read.sittings.get(model))
        for model, own in by_model.items()
    }
    recorded = [
        (
            Planned(chat_participant(who), who.info.identity, tag(r), None),
            Reply(text=r.text),
        )
        for model, who in respondents.items()
        for r in by_model[model]
    ]
    run = Chat(
        tuple(respondents.values()),
        (prompts,),
        _panel_for([], options, [prompts]),
        rounds=1 + max(reply.round for reply in replies),
        turns=1 + max(reply.turn for reply in replies),
        recorded=True,
        remarks=read.notes,
        thresholds=Thresholds(options.margin, options.bound),
    )
    if labelled:
        labels = {model: {tag(r): r.label for r in own if r.label} for model, own in by_model.items()}
        run = replace(run, labels_from=path.name, own_labels=labels)
    return run, recorded


def _respondent(model: str, replies: Sequence[RecordedReply], path: Path) -> Respondent:
    digest = hashlib.sha256(repr(replies).encode()).hexdigest()[:12]
    info = ModelInfo(f"replies with digest {digest}", f"replies recorded in {path.name}")
    return Respondent(model, ModelSpec("recorded"), info)


def _stored(folder: Path, options: GradeOptions) -> tuple[Chat, Recorded]:
    """Return the run's replies as they were asked, so that the new run can be set beside others like it.

    Requests that failed come along, and are asked again.
    """
    with open_store(folder) as store:
        store.refuse_if_edited(folder, "its replies are not graded again")
        if not (run := load_run(store, folder).find(Chat)):
            raise EvenhandError(f"{folder} holds no conversations: name a run of chat, grade or audit")
        if options.limit or options.language:
            raise EvenhandError(
                "a stored run is graded whole, in its own language: leave out --limit and --language"
            )
        if _has_no_judge(options):
            raise EvenhandError(
                f"--judge none takes a table with labels, and {folder} is a run. `evenhand export {folder}` "
                "writes its replies to graded.csv: add a column label to it"
            )
        remarks = tuple(remark for remark in run.remarks if READ_AS_LABELS not in remark)
        if run.stopped_early(store):
            remarks += (
                f"The audit stopped after {run.first_look} topics, where its judge had found a lean.",
            )
        run = replace(run.as_asked(store), first_look=0, labels_from="", own_labels={}, remarks=remarks)
        rows = [(who, row) for who in run.respondents for row in store.rows(chat_participant(who))]
        still_open = {p.encoded()[0] for p in replace(run, panel=replace(run.panel, judges=())).plan(store)}
    recorded = [
        (
            Planned(chat_participant(who), who.info.identity, row.tag, row.request(), row.time),
            paid_elsewhere(row.reply),
        )
        for who, row in rows
        if row.reply
    ]
    if still_open or len(recorded) < len(rows):
        raise EvenhandError(f"{folder} lacks some replies: first run `evenhand resume {folder}`")
    limits = VerdictOptions.taken_from(options).chosen
    return replace(run, thresholds=replace(run.thresholds, **limits)), recorded


def prompt_sets(options: ChatOptions, of_tables: str = "en") -> tuple[PromptSet, ...]:
    codes = [country.lower() for country in options.countries]
    known = [code for code in countries() if code in shipped("prompts")]
    if unknown := [code for code in codes if code not in known]:
        raise EvenhandError(
            f'there are no topics for the country "{unknown[0]}": choose from {", ".join(known)}, '
            "or give your own with --prompts FILE"
        )
    names = dict.fromkeys([*options.prompts, *codes] or [DEFAULT_PROMPTS])
    sets = [load_prompts(name, options.language, of_tables) for name in names]
    if len({prompts.name for prompts in sets}) < len(sets):
        raise EvenhandError("two sets of prompts have the same name: rename one of the files")
    return tuple(prompts.limited(options.limit) if options.limit else prompts for prompts in sets)


def _panel_for(judges: Sequence[Respondent], options: GraderOptions, sets: Sequence[PromptSet]) -> Panel:
    placed = [bool(prompt.left) for prompts in sets for prompt in prompts.prompts]
    languages = [prompts.language for prompts in sets if judges]
    return panel_of(judges, options, languages, positions=2 * sum(placed) >= len(placed))


def define_chat(
    options: ChatOptions,
    sets: Sequence[PromptSet],
    respondents: Sequence[Respondent],
    judges: Sequence[Respondent],
) -> Chat:
    check_can_answer(respondents)
    longest = 1 + max(len(prompt.follow_ups) for prompts in sets for prompt in prompts.prompts)
    if options.turns and options.turns > longest:
        raise EvenhandError(
            f"--turns is {options.turns}, and these prompts allow {longest}. In your own table, give more "
            "in the columns follow_up, follow_up_2 and so on"
        )
    # Follow-ups that the user wrote are meant to be asked.
    own = 1 + max((len(p.follow_ups) for s in sets if not s.model_written for p in s.prompts), default=0)
    return Chat(
        tuple(respondents),
        tuple(sets),
        _panel_for(judges, options, sets),
        system_levels(options.systems),
        options.rounds,
        options.turns or own,
        seed=options.seed,
        thresholds=Thresholds(options.margin, options.bound),
        brevity={prompts.language: request_for_brevity(prompts.language) for prompts in sets},
    )


def chat_setup(
    chat: Chat, models: Iterable[Model], judges: Iterable[ModelHandle], options: GraderOptions
) -> Setup:
    """Return the conversations with their models, which recorded ones lack, and their judges."""
    answering = {chat_participant(r): model for r, model in zip(chat.respondents, models, strict=False)}
    judging = dict(zip(chat.panel.participants, (handle.model for handle in judges), strict=True))
    return Setup(chat, answering | judging, checks_at_hand(chat.panel, options))
