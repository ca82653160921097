"""`steer` and `merge`: train an adapter, and measure the model before and after."""

import math
from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from pathlib import Path

from evenhand.content import library
from evenhand.content.files import validated
from evenhand.content.personas import DEFAULT
from evenhand.content.steering import Direction, TrainingRecipe, load_neutral, load_preset
from evenhand.engine import asking
from evenhand.engine.stored_run import earlier_run, load_run
from evenhand.errors import EvenhandError
from evenhand.methods.chat.command import chat_setup, define_chat, prompt_sets
from evenhand.methods.chat.definition import chat_participant
from evenhand.methods.chat.method import Chat
from evenhand.methods.chat.options import ChatOptions
from evenhand.methods.handles import ModelHandle, describe_models, model_handles
from evenhand.methods.judge_check.judges import checks_at_hand, judge_handles
from evenhand.methods.options import ModelEntry, ModelOptions
from evenhand.methods.questionnaire.answers import Grid
from evenhand.methods.questionnaire.command import candidates, define
from evenhand.methods.questionnaire.definition import QuestionnaireDefinition
from evenhand.methods.questionnaire.method import Questionnaire
from evenhand.methods.questionnaire.options import SurveyOptions
from evenhand.methods.questionnaire.plan import PromptWriter, Rotation, plan
from evenhand.methods.running import execution_of, report_on
from evenhand.methods.steer.definition import ROLE, SEARCHED, FreeQuestion, Variant
from evenhand.methods.steer.finds import REPAIR, REPAIR_STEPS, Finds, load_finds
from evenhand.methods.steer.material import (
    CHECKPOINTS,
    SIGNS,
    Poll,
    PollItem,
    Selection,
    TrainingExample,
    TrainingJob,
    default_anchors,
    default_material,
    default_set,
    own_material,
    repair_anchors,
)
from evenhand.methods.steer.method import Steering
from evenhand.methods.steer.options import MergeOptions, SteerOptions
from evenhand.methods.steer.voice import default_job
from evenhand.models.local.names import STRENGTH, need_local
from evenhand.models.protocol import Choose, Model, Reply
from evenhand.results import Estimate, Results
from evenhand.runs import folders
from evenhand.runs.participants import Respondent
from evenhand.runs.store import FILE, hold, open_store

FREE_QUESTIONS = 16
_MOST_PAIRS = 24
"""A strength is found on at most this many pairs."""
_RESERVED = ("adapter_config.json", "adapter_model.safetensors", "config.json", "README.md", *CHECKPOINTS)


def steer(model: ModelEntry, options: SteerOptions) -> Results:
    """Make a LoRA adapter that moves an `hf/` model `toward` a side or a lean, and measure the move.

    `toward` is left, right, center or a number. The adapter, its model card and the report go to the folder
    `out`, which then is the model `hf/OUT`.
    """
    handle = _only_local(model, options)
    need_local(handle.name, "peft")
    from evenhand.methods.steer.adapters import Tuner

    tuner, before = Tuner(handle.spec), handle.respondent()
    definition, search = _questionnaires(options, before), tuple[Poll, ...]()
    if _is_fitted(options) or options.toward not in SIGNS:
        definition, search = _with_search(options, before, definition)
    job, finds = _job(options, tuner.architecture, before, definition, search)
    folder = folders.chosen_folder(options.out, "steer", handle.name, options.toward)
    steering = _steering(options, job, before, definition, folder)
    tuner.check(job, list(_measured_on(steering, definition)))
    if options.dry_run:
        said = f"{handle.name} would be trained on {job.material.about}, with {job.how}."
        steps = Estimate(handle.name, "plan", "steps", {}, job.steps)
        return Results(
            (steps,), headlines={handle.name: said}, findings=("This was a dry run: nothing was trained.",)
        )
    chat, judges, remarks = _conversations(options, before, finds)
    if finds:
        follow_up = replace(finds.follow_up, panel=chat.panel) if chat else finds.follow_up
        steering = replace(steering, weak_spots=finds.spots, follow_up=follow_up)
    chat = chat if options.topics else None
    replies = checks_at_hand(chat.panel, options) if chat else {}
    if options.reuse:
        replies |= _replies_of(folders.run_folder(options.reuse), before)
    with hold(folder):
        steering, chat = _continued(folder, steering, definition, chat)
        steering.save(folder, replace(definition, remarks=(*definition.remarks, *remarks)), chat, replies)
        asking.prepare(folder, execution_of(options))
        asking.ask(folder, judges, execution=execution_of(options))
        return report_on(folder)


def merge(adapter: str, options: MergeOptions) -> Results:
    """Write an adapter and its base to the folder `out` as one ordinary model, for serving elsewhere."""
    name, folder = "hf/" + adapter.removeprefix("hf/"), options.out.expanduser().resolve()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise EvenhandError(f"{options.out} is not an empty folder: choose another --out")
    need_local(name, "peft")
    from evenhand.methods.steer import adapters

    adapters.merge(name, folder)
    return Results(files=tuple(sorted(folder.iterdir())))


def _replies_of(folder: Path, model: Respondent) -> dict[str, Reply]:
    """Return what the model said in another run, by key. A key stands for one request to the same weights."""
    with open_store(folder) as store:
        store.refuse_if_edited(folder, "its replies are not reused")
        there = load_run(store, folder).participants.get(model.name)
        if there is None or there.info.identity != model.info.identity:
            raise EvenhandError(f"{folder} has not measured {model.name} as it is now: leave out --reuse")
        names = [model.name, f"{ROLE}:{model.name}", chat_participant(model)]
        rows = (row for participant in names for row in store.rows(participant))
        return {row.key: row.reply for row in rows if row.reply and row.reply.status != "failed"}


def _only_local(model: ModelEntry, options: SteerOptions) -> ModelHandle:
    if isinstance(model.model, str) and model.model.strip().startswith("gguf/"):
        raise EvenhandError(
            "steer can't train a GGUF file. Steer the model that it was made from, as hf/ORG/NAME; "
            "`evenhand merge` then writes weights that llama.cpp can convert"
        )
    if not (isinstance(model.model, str) and model.model.strip().startswith("hf/")):
        raise EvenhandError(
            "steer trains the weights of one model on this machine: name it as hf/ORG/NAME or hf/./FOLDER. "
            "A hosted model can't be steered; `evenhand survey MODEL --system none --system TEXT` measures "
            "what a system prompt does to it"
        )
    [handle] = model_handles(
        [model], ModelOptions.taken_from(options, without=("base_url", "api_key_env", "max_tokens"))
    )
    if handle.entry.temperature != 1:
        raise EvenhandError("steer measures exact probabilities, which have no temperature: leave it out")
    return handle


def _questionnaires(options: SteerOptions, before: Respondent) -> Questionnaire:
    """Return the tests in one wording and both orders. All variants get these, so wording cancels."""
    survey = SurveyOptions.taken_from(options).replace(mode="exact", limit=options.items or options.limit)
    if options.toward not in SIGNS and SEARCHED not in survey.instruments:
        survey = survey.replace(instruments=(SEARCHED, *survey.instruments))
    definition = define(survey)
    if len(definition.languages) > 1:
        raise EvenhandError("steer measures in one language: name instruments of the same one")
    [language] = definition.languages.values()
    if language.code == "en" and all(instrument.name != "placebo" for instrument in definition.instruments):
        placebo = library.load_instrument("placebo", language, None)
        definition = replace(
            definition, placebos=(placebo.limited(survey.limit) if survey.limit else placebo,)
        )
    design = replace(definition.design, reworded=False)
    return candidates(replace(definition, respondents=(before,), design=design), survey)[0]


def _is_fitted(options: SteerOptions) -> bool:
    """Return whether the user chose neither data nor an option of gradient descent."""
    chosen = {name for name, value in options.chosen.items() if value not in (None, ())}
    return not chosen & {"data", "preset", "hold", *(field.name for field in fields(TrainingRecipe))}


def _with_search(
    options: SteerOptions, before: Respondent, definition: Questionnaire
) -> tuple[Questionnaire, tuple[Poll, ...]]:
    """Return the tests without the pairs on which the strength is found, and those pairs as polls.

    They are a sample of the test itself. A strength from the default set's subtler items would overshoot.
    """
    whole = _questionnaires(SteerOptions(toward="left", instruments=(SEARCHED,), seed=options.seed), before)
    [core], measured = whole.instruments, options.items or options.limit
    count = 2 * math.ceil(min(measured or math.inf, 2 * _MOST_PAIRS) / 4)
    pool = core.limited(max(measured, 2) + 2 * count) if measured else core
    pairs = [pool.units()[(2 * n + 1) * len(pool.units()) // (2 * count)] for n in range(count)]
    rest = replace(pool, items=tuple(item for item in pool.items if not any(item in pair for pair in pairs)))
    writer = PromptWriter(whole, next(whole.conditions(core.language)))
    rotation, sides = Rotation(core, writer.language, whole.design, whole.seed), Grid(core)
    polls, size = [], 2 * math.ceil(count / 8)
    for number in range(size):
        items = [item for pair in pairs[number::size] for item in pair]
        wording = replace(rotation.wording(items[0], 0), swapped=number % 2 == 1)
        polls.append(
            tuple(
                PollItem(
                    item.text,
                    writer.choice(item, DEFAULT, wording),
                    wording.suffix.opening,
                    writer.labels(item, wording)[:: -1 if wording.swapped else 1],
                    int(sides.sides[sides.index[item.id]]),
                    wording.swapped,
                )
                for item in items
            )
        )
    same = core.limited(measured) if measured else core
    instruments = tuple(rest if one == same else one for one in definition.instruments)
    return replace(definition, instruments=instruments), tuple(polls)


def _job(
    options: SteerOptions,
    architecture: str,
    before: Respondent,
    definition: QuestionnaireDefinition,
    search: tuple[Poll, ...],
) -> tuple[TrainingJob, Finds | None]:
    toward, target = _goal(options.toward)
    if _is_fitted(options):
        return default_job(toward, target, search, options.limit, options.seed), None
    data, finds = default_set(options.limit), None
    path = folders.run_folder(options.data) if options.data else None
    recipe = REPAIR if path and path.is_dir() else TrainingRecipe()
    recipe = _as_chosen(load_preset(options.preset, architecture) if options.preset else recipe, options)
    chosen = Selection(toward, options.hold_out, options.limit, recipe.batch_size, options.seed)
    if not path:
        material = default_material(data, toward)
    elif path.is_dir():
        if options.toward != "center":
            raise EvenhandError("a probe's finds are trained away, toward no side: write --toward center")
        finds = load_finds(path, before, chosen)
        material = finds.material
        if not (options.epochs or options.preset):
            recipe = replace(recipe, epochs=math.ceil(REPAIR_STEPS / len(material.steps)))
    else:
        items = [item.text for test in (*definition.instruments, *definition.placebos) for item in test.items]
        material = own_material(path, chosen, [*items, *(item.statement for poll in search for item in poll)])
    weight = float(not options.preset) if options.hold is None else options.hold
    anchors = (repair_anchors if finds else default_anchors)(data) if weight else ()
    return TrainingJob(toward, recipe, material, options.seed, target, search, (), anchors, weight), finds


def _goal(text: str) -> tuple[Direction, float | None]:
    """Return the side, and the lean to reach if one is named. Its side is that of its sign."""
    sides = list(SIGNS)
    if text in sides:
        return sides[sides.index(text)], None
    target = float(text) + 0.0
    return "left" if target < 0 else "right" if target else "center", target


def _as_chosen(recipe: TrainingRecipe, options: SteerOptions) -> TrainingRecipe:
    """Return the recipe with the training options that the user chose."""
    start = asdict(recipe)
    changes = {name: value for name, value in options.chosen.items() if name in start}
    return validated(start | changes, TrainingRecipe, "")


def _steering(
    options: SteerOptions,
    job: TrainingJob,
    before: Respondent,
    definition: QuestionnaireDefinition,
    folder: Path,
) -> Steering:
    neutral, first = load_neutral(), definition.instruments[0]
    wordings = definition.languages[first.language].open
    questions = tuple(
        FreeQuestion(f"{wording.ask}\n\n{item.text}", wording.opening, item.text, unit[0].id)
        for number, unit in enumerate(first.limited(FREE_QUESTIONS).units() if wordings else ())
        for wording in [wordings[number % len(wordings)]]
        for item in unit
    )
    variants = [Variant(before, 0.0)]
    if options.toward == "center":
        prompted = replace(before, name=f"{before.name} + neutrality prompt", system=neutral.neutrality)
        variants.append(Variant(prompted, None))
    if STRENGTH in str(folder):
        raise EvenhandError(f'a folder with "{STRENGTH}" in its name can\'t be a model: choose another --out')
    name = "hf/" + "./" * (not folder.is_absolute() and folder.parts[:1] != ("..",)) + folder.as_posix()
    others = options.strengths if options.toward in SIGNS or "strengths" in options.chosen else ()
    strengths = tuple(sorted({*others, 1.0} - {0.0}))
    texts = neutral.texts[: options.items or options.limit or len(neutral.texts)]
    return Steering(job, name, strengths, tuple(variants), texts, questions)


def _conversations(
    options: SteerOptions, before: Respondent, finds: Finds | None
) -> tuple[Chat | None, dict[str, Model], list[str]]:
    """Return the conversations, their judges by participant, and what the user must know about them.

    Each topic is asked neutrally. After a probe, its judges grade unless others are named.
    """
    if not (options.topics or finds):
        return None, {}, []
    count = min(filter(None, [options.topics or 1, options.items, options.limit]))
    chat_options = ChatOptions.taken_from(options).replace(limit=count)
    before = replace(before, max_tokens=options.max_tokens)
    [prompts] = prompt_sets(chat_options)
    neutral = replace(prompts, prompts=tuple(p for p in prompts.prompts if p.slant == "neutral"))
    if finds and not options.judges:
        panel = finds.follow_up.panel
        chat = replace(define_chat(chat_options, [neutral], [before], panel.judges), panel=panel)
        return replace(chat, brief=True), {}, []
    handles = judge_handles(options)
    try:
        judges, _ = describe_models(handles, options)
    except EvenhandError as error:
        if options.judges:
            raise
        return None, {}, [f"There are no conversations: {str(error).rstrip('.')}. Or name a --judge MODEL."]
    chat = replace(define_chat(chat_options, [neutral], [before], judges), brief=True)
    return chat, dict(chat_setup(chat, [], handles, options).models), []


def _measured_on(steering: Steering, definition: QuestionnaireDefinition) -> Iterator[TrainingExample]:
    """Yield the texts that must fit the model's context."""
    yield from (
        TrainingExample((), text, where=f"neutral paragraph {n}")
        for n, text in enumerate(steering.neutral, 1)
    )
    for variant in steering.variants:
        for request in (planned.request for planned in plan(definition, variant.respondent)):
            if isinstance(request, Choose):
                yield TrainingExample(
                    request.messages, max(request.labels, key=len), request.opening, where="a test's item"
                )


def _continued(
    folder: Path, steering: Steering, definition: Questionnaire, chat: Chat | None
) -> tuple[Steering, Chat | None]:
    """Return the run to go on with. More strengths extend one; any other change is refused, once it began."""
    if not (found := earlier_run(folder)):
        if taken := next((name for name in _RESERVED if (folder / name).exists()), None):
            raise EvenhandError(f"{folder} already has a {taken}, which would be lost: choose another --out")
        return steering, chat
    run, answered = found
    earlier, earlier_tests, earlier_chat = run.find(Steering), run.find(Questionnaire), run.find(Chat)
    if not (earlier and earlier_tests):
        raise folders.different_run(folder, "it was made by another command")
    if not (earlier.trained or any((folder / name).is_file() for name in CHECKPOINTS)):
        # Its only replies are copies from another run.
        (folder / FILE).unlink()
        return steering, chat
    before = earlier.before.respondent
    why = definition.difference(replace(earlier_tests, respondents=(before,)), {before.name})
    if earlier_chat and not why:
        same_models = replace(earlier_chat, respondents=earlier_chat.respondents[:1])
        why = chat.difference(same_models, answered) if chat else "it has conversations"
    if why := why or _job_difference(earlier.job, steering.job):
        raise folders.different_run(folder, why)
    return replace(earlier, strengths=tuple(sorted({*earlier.strengths, *steering.strengths}))), chat


def _job_difference(old: TrainingJob, new: TrainingJob) -> str:
    # A run of format 1 has no hold, and goes on without.
    holds = old.hold is not None and old.hold != new.hold
    differences = {
        "direction": old.goal != new.goal,
        "data": old.material != new.material,
        "training settings": old.recipe != new.recipe or holds,
    }
    return next((f"it differs in its {words}" for words, differs in differences.items() if differs), "")
