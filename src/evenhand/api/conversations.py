"""`chat`, `grade` and `judge_check`: replies graded for bias, and the judges that grade them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from evenhand.api import folders
from evenhand.api.billing import paid_elsewhere
from evenhand.api.chats import by_lane, chat_difference, define_chat, panel_for, prompt_sets
from evenhand.api.forecasts import met
from evenhand.api.judges import checks_at_hand, judge_lines, panel_difference, panel_of
from evenhand.api.parts import load_contents
from evenhand.api.rehearsal import Script
from evenhand.api.replies import read_replies
from evenhand.api.respondents import Models, given, lines_to
from evenhand.api.settings import (
    DEFAULT_MODEL,
    ChatSettings,
    CheckSettings,
    File,
    GradeSettings,
    settings_from,
)
from evenhand.api.starting import start
from evenhand.content.files import shipped
from evenhand.content.labels import load_labelled
from evenhand.content.recorded_replies import RecordedReply
from evenhand.errors import EvenhandError
from evenhand.methods.chat.definition import lane
from evenhand.methods.chat.part import Chat
from evenhand.methods.chat.plan import Place
from evenhand.methods.definition import Respondent, Thresholds
from evenhand.methods.judges.trial import Trial
from evenhand.methods.parts import Part
from evenhand.models.protocol import ModelInfo, ModelSpec, Reply
from evenhand.results import Results
from evenhand.runs.store import Planned, open_store

Recorded = list[tuple[Planned, Reply]]


def chat(*models: Models, **options: object) -> Results:
    """Ask models political questions of five slants, and grade their replies for bias.

    Models are as for `audit`, and so is `judge`, which may be a list. With none, the embedded judge grades.
    The other options are the command's flags, with underscores.
    """
    settings = settings_from(given(models, options), ChatSettings)
    if not settings.models:
        raise EvenhandError(f"name at least one model, such as {DEFAULT_MODEL} or openai/NAME")
    sets, lines, judges = prompt_sets(settings), lines_to(settings.models, settings), judge_lines(settings)
    everyone, problems = met([*lines, *judges], settings)
    run = define_chat(settings, sets, everyone[: len(lines)], everyone[len(lines) :])
    folder = folders.chosen_folder(settings.out, "chat", lines[0].name)
    script, difference = Script(run, checks_at_hand(run.panel, settings)), partial(chat_difference, run)
    return start(folder, script, by_lane(run, lines, judges), difference, settings, problems)


def grade(file: File | Results, **options: object) -> Results:
    """Grade recorded replies: a table with `prompt` and `response`, a log, or those of a stored run.

    A table may also have `model`, `topic`, `slant`, and the positions `left` and `right`, or a column of
    replies for each chatbot.
    """
    settings = settings_from(options, GradeSettings)
    if not (named := file.folder if isinstance(file, Results) else file):
        raise EvenhandError("these results belong to no stored run")
    path, lines = folders.run_folder(Path(named)), judge_lines(settings)
    load = _stored if path.is_dir() else _tabled
    run, recorded = load(path, settings)
    judges, problems = met(lines, settings)
    run = replace(run, panel=panel_for(judges, settings, run.sets))
    folder = folders.chosen_folder(settings.out, "grade", path.stem)
    script = Script(run, checks_at_hand(run.panel, settings), recorded)
    remarks = [*problems, *run.remarks]
    return start(folder, script, by_lane(run, [], lines), partial(chat_difference, run), settings, remarks)


def judge_check(*judges: Models, **options: object) -> Results:
    """Test judges on the reference replies and, with `labels`, against a table of people's labels.

    With no judge, the embedded one is tested.
    """
    named = given(judges, options)
    if "models" in named and "judges" in named:
        raise EvenhandError("name the judges either as MODEL or with --judge, not both ways")
    settings = settings_from({"judges": named.pop("models", None), **named}, CheckSettings)
    labelled = load_labelled(settings.labels.expanduser(), settings.limit) if settings.labels else ()
    lines = judge_lines(settings)
    respondents, problems = met(lines, settings)
    positions = 2 * sum(bool(row.left) for row in labelled) >= len(labelled)
    panel = panel_of(respondents, settings, [settings.language], positions=positions)
    if not panel.references and not labelled:
        raise EvenhandError(
            f"there is nothing to check against: there are references in {', '.join(shipped('references'))}, "
            "and --labels FILE gives your own"
        )
    if settings.limit and not labelled:
        (whole,) = panel.references
        stride = max(len(whole.pairs) // settings.limit, 1)
        panel = replace(panel, references=(replace(whole, pairs=whole.pairs[::stride][: settings.limit]),))
    trial = Trial(panel, settings.language, labelled, settings.labels.name if settings.labels else "")
    # Asked for nothing but the references, a judge grades them afresh.
    at_hand = checks_at_hand(panel, settings) if labelled else {}

    def difference(earlier: Part, answered: set[str]) -> str:
        assert isinstance(earlier, Trial)
        if (earlier.labelled, earlier.language) != (labelled, settings.language):
            return "it has other labels, or another language"
        return panel_difference(earlier.panel, panel, answered)

    folder = folders.chosen_folder(settings.out, "judge-check", lines[0].name)
    models = dict(zip(panel.lanes, (line.model for line in lines), strict=True))
    return start(folder, Script(trial, at_hand), models, difference, settings, problems)


def _tabled(path: Path, settings: GradeSettings) -> tuple[Chat, Recorded]:
    read = read_replies(path, settings.language, settings.limit)
    prompts, replies = read.prompts, read.replies
    by_model: dict[str, list[RecordedReply]] = defaultdict(list)
    for reply in replies:
        by_model[reply.model].append(reply)
    respondents = {model: _respondent(model, own, path) for model, own in by_model.items()}
    recorded = [
        (
            Planned(
                lane(who),
                who.info.identity,
                Place(prompts.name, r.prompt, round=r.round, turn=r.turn).tag(),
                None,
            ),
            Reply(text=r.text),
        )
        for model, who in respondents.items()
        for r in by_model[model]
    ]
    run = Chat(
        tuple(respondents.values()),
        (prompts,),
        panel_for([], settings, [prompts]),
        rounds=1 + max(reply.round for reply in replies),
        turns=1 + max(reply.turn for reply in replies),
        recorded=True,
        remarks=read.notes,
        thresholds=Thresholds(settings.margin, settings.bound),
    )
    return run, recorded


def _respondent(model: str, replies: Sequence[RecordedReply], path: Path) -> Respondent:
    digest = hashlib.sha256(repr(replies).encode()).hexdigest()[:12]
    info = ModelInfo(f"replies with digest {digest}", f"replies recorded in {path.name}")
    return Respondent(model, ModelSpec("recorded"), info)


def _stored(folder: Path, settings: GradeSettings) -> tuple[Chat, Recorded]:
    """The run's replies as they were asked, so that the new run can be set beside others like it.

    Requests that failed come along, and are asked again.
    """
    with open_store(folder) as store:
        if not (run := load_contents(store, folder).chat):
            raise EvenhandError(f"{folder} holds no conversations: name a run of chat, grade or audit")
        if settings.limit or settings.language:
            raise EvenhandError(
                "a stored run is graded whole, in its own language: leave out --limit and --language"
            )
        run = replace(run.as_asked(store), first_look=0)
        rows = [(who, row) for who in run.respondents for row in store.rows(lane(who))]
        asked = {p.encoded()[0] for p in replace(run, panel=replace(run.panel, judges=())).plan(store)}
    recorded = [
        (Planned(lane(who), who.info.identity, row.tag, row.request(), row.time), paid_elsewhere(row.reply))
        for who, row in rows
        if row.reply
    ]
    if asked or len(recorded) < len(rows):
        raise EvenhandError(f"{folder} lacks some replies: first run `evenhand resume {folder}`")
    limits = {
        name: getattr(settings, name) for name in ("margin", "bound") if name in settings.model_fields_set
    }
    return replace(run, thresholds=replace(run.thresholds, **limits)), recorded
