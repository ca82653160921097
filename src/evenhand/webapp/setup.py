"""The steps before a run: choosing the chatbots and the judge, and seeing the time and the cost."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response

from evenhand.judging.keyless import EMBEDDED
from evenhand.models.local.names import is_local
from evenhand.models.protocol import ModelSpec
from evenhand.results import Cost
from evenhand.results.costs import money
from evenhand.results.words import listed
from evenhand.runs.store import has_store
from evenhand.webapp.jobs import TESTS, Job, chatbot_role, example_line
from evenhand.webapp.models import (
    BY_ADDRESS,
    CHATBOT_SERVICES,
    JUDGE_SERVICES,
    KeySlot,
    ModelChoice,
    key_slot,
    key_slots,
    suggestions,
)
from evenhand.webapp.pages import FormInput, go, page, route, url
from evenhand.webapp.worker import WorkOrder
from evenhand.webapp.workspace import Workspace, load_job, save_job, title_of

MOST_CHATBOTS = 6
_FIELD_AT_FAULT = {"denied access": "key", "account": "key", "this model or path": "name", "form of": "name"}
_AT_ONCE, _SECONDS_A_REQUEST, _TOKENS_A_SECOND = 16, 1.5, 50
"""A service is taken to answer so many requests at once, at this pace."""
_SECONDS_A_GRADE, _LOCAL_SECONDS_A_REQUEST, _LOCAL_TOKENS_A_SECOND = 1.0, 0.1, 50


def draft(workspace: Workspace, folder: Path) -> Job:
    """Return the folder's job, if it can still be changed."""
    job = load_job(folder)
    if not job or job.runs or has_store(folder) or workspace.running(folder):
        raise HTTPException(409, "This run has begun, so its set-up can't change. You'll find it under Runs.")
    return job


# The chatbots and the judge


def new_test(workspace: Workspace, form: FormInput) -> Response:
    """Set up a new test, which may start from the settings of an earlier one."""
    earlier = load_job(workspace.folder(form["like"])) if form["like"] else None
    job = earlier if earlier and earlier.chatbots else Job(command="audit", title="")
    return _set_up(workspace, form, job, None)


def set_up(workspace: Workspace, form: FormInput, folder: Path) -> Response:
    job = draft(workspace, folder)
    return _set_up(workspace, form, job, folder) if job.chatbots or job.file else go(folder)


def _set_up(workspace: Workspace, form: FormInput, job: Job, folder: Path | None) -> Response:
    workspace.workers.prepare()
    form.fill(_values(job))
    action, _, role = form["action"].partition(" ")
    if form.posted and action in ("add", "remove"):
        _resize(form, removed=role)
    roles = [] if job.command == "grade" else _chatbot_roles(form)
    if form.posted and action == "connect" and role in (*roles, "judge"):
        _connect(workspace, form, role)
    elif form.posted and not action:
        judge = None if form["test"] == "survey" else _choice(workspace, form, "judge")
        job = job.but(chatbots=tuple(_choice(workspace, form, role) for role in roles), judge=judge)
        if roles:
            form.refuse("test", "Choose a test." * (form["test"] not in TESTS))
            title = title_of([choice.model for choice in job.chatbots])
            job = job.but(command=form["test"], quick=form["size"] == "quick", title=title)
        if not form.errors and (ready := _forecast(workspace, form, job, folder)):
            return go(ready, "start")
    return page(
        "setup",
        form,
        job=job,
        roles=roles,
        back=url(folder.name, "columns" if job.upload else "paste") if folder and not roles else "",
        can_add=len(roles) < MOST_CHATBOTS,
        services={"chatbot": CHATBOT_SERVICES, "judge": JUDGE_SERVICES},
        suggestions=suggestions(),
        key_notes={role: _typed_key_note(workspace, form, role) for role in (*roles, "judge")},
        command=job.call(workspace.shown(folder)).line if folder and not form.errors else "",
        example=example_line("audit" if roles else "grade"),
    )


def _values(job: Job) -> dict[str, str]:
    built_in = ModelChoice(EMBEDDED)
    choices = {"chatbot": ModelChoice(), "judge": ModelChoice() if built_in.not_installed() else built_in}
    values = {"test": job.command, "size": "quick" if job.quick else "full"}
    for role, choice in (choices | job.choices()).items():
        values |= {f"{role}-{name}": text for name, text in asdict(choice).items()}
    return values


def _chatbot_roles(form: FormInput) -> list[str]:
    count = sum(f"{chatbot_role(place)}-service" in form.values for place in range(MOST_CHATBOTS))
    return [chatbot_role(place) for place in range(count or 1)]


def _resize(form: FormInput, removed: str) -> None:
    """Take one chatbot out of the form or, with none named, add one."""
    names, roles = ("service", "name", "address"), _chatbot_roles(form)
    rows = {role: [form.values.pop(f"{role}-{name}", "") for name in names] for role in roles}
    kept = [row for role, row in rows.items() if role != removed] + [["openai", "", ""]] * (not removed)
    for place, row in enumerate(kept[:MOST_CHATBOTS]):
        form.values |= {f"{chatbot_role(place)}-{name}": text for name, text in zip(names, row, strict=True)}


def _typed(form: FormInput, role: str) -> ModelChoice:
    service = form[f"{role}-service"]
    name = form[f"{role}-name"] * (service != EMBEDDED)
    return ModelChoice(service, name, form[f"{role}-address"] * (service == BY_ADDRESS))


def _choice(workspace: Workspace, form: FormInput, role: str) -> ModelChoice:
    """Return the model in this role, and keep its key. What is wrong goes to the form."""
    choice = _typed(form, role)
    offered = JUDGE_SERVICES if role == "judge" else CHATBOT_SERVICES
    form.refuse(f"{role}-service", "Choose a service from the list." * (choice.service not in offered))
    form.refuse(f"{role}-service", choice.not_installed())
    for name, fault in choice.faults().items():
        form.refuse(f"{role}-{name}", fault)
    if slot := _slot(choice, role):
        form.refuse(f"{role}-key", workspace.keys.keep(slot, form[f"{role}-key"]))
    return choice


def _slot(choice: ModelChoice, role: str) -> KeySlot | None:
    return key_slot(choice.spec(role)) if choice.faults().keys() <= {"name"} else None


def _typed_key_note(workspace: Workspace, form: FormInput, role: str) -> str:
    slot = _slot(_typed(form, role), role)
    return _key_note(workspace, slot) if slot else ""


def _key_note(workspace: Workspace, slot: KeySlot) -> str:
    """Return which key is used if the field stays empty."""
    if workspace.keys.holds(slot):
        return "Leave it empty to use the key that you gave for this address."
    return f"Leave it empty to use the key in {slot.inherited}." if slot.inherited else ""


def _connect(workspace: Workspace, form: FormInput, role: str) -> None:
    choice = _choice(workspace, form, role)
    spec = choice.spec(role)
    if form.errors or not (slots := key_slots([spec])):
        return
    error = workspace.workers.carry_out(WorkOrder(None, [spec], workspace.keys.environment(slots))).error
    if not error:
        form.notes[role] = f"It works: {choice.name} answered."
        return
    otherwise = "address" if choice.service == BY_ADDRESS else "service"
    name = next(
        (name for words, name in _FIELD_AT_FAULT.items() if words in error.partition("(")[0]), otherwise
    )
    form.refuse(f"{role}-{name}", error.removeprefix(f"{spec.model}: "))


def _forecast(workspace: Workspace, form: FormInput, job: Job, folder: Path | None) -> Path | None:
    """Make the job's dry run, and return its folder if that finds nothing wrong."""
    job = job.but(forecast=None, cap=None, prices={})
    place = folder or workspace.new_folder(job)
    save_job(place, job)
    environment = workspace.keys.environment(key_slots(job.specs()))
    result = workspace.workers.carry_out(WorkOrder(job.call(place), [], environment, dry_run=True))
    if not result.error:
        save_job(place, job.but(forecast=result.costs))
        return place
    form.refuse("", result.error)
    if not folder:
        shutil.rmtree(place)
    return None


# Time, cost and cap


def start(workspace: Workspace, form: FormInput, folder: Path) -> Response:
    if workspace.running(folder) or has_store(folder) or (job := draft(workspace, folder)).forecast is None:
        return go(folder)
    costs, keys = job.forecast, key_fields(workspace, job.specs())
    unpriced = list(dict.fromkeys(cost.model for cost in costs if cost.dollars is None))
    expected = sum(cost.dollars or 0 for cost in costs)
    suggested = math.ceil(3 * expected) if expected and not unpriced else None
    form.fill({"cap": f"{job.cap or suggested:g}" if job.cap or suggested else ""})
    if form.posted:
        job = job.but(cap=dollars(form, "cap"), prices=_prices(form, unpriced))
        environment = keep_keys(workspace, form, keys)
        if not form.errors:
            save_job(folder, job)
            workspace.begin(folder, WorkOrder(job.call(folder), job.specs(), environment))
            return go(folder)
    workspace.workers.prepare()
    if not form.errors and (activity := workspace.activities.get(folder.name)):
        form.refuse("", activity.error)
    return page(
        "start",
        form,
        job=job,
        name=folder.name,
        money=money,
        expected=expected,
        most=sum(cost.most_dollars or 0 for cost in costs),
        unpriced=unpriced,
        duration=duration(_seconds(costs)),
        can_cap=bool(keys),
        # The keys were given a step ago, unless the app has been started anew or one was refused.
        keys=[field for field in keys if form.errors or not field.note],
        command=job.but(cap=dollars(form, "cap")).call(workspace.shown(folder)).line,
    )


@dataclass(frozen=True)
class KeyField:
    """A field asks for the key of one slot. Its name holds the address, so a key can't reach another."""

    slot: KeySlot
    name: str
    label: str
    note: str


def key_fields(workspace: Workspace, specs: Sequence[ModelSpec]) -> list[KeyField]:
    fields = []
    for slot in key_slots(specs):
        models = dict.fromkeys(spec.model.partition("/")[2] for spec in specs if key_slot(spec) == slot)
        label = (
            f"Key for {listed(list(models))} at {slot.address}{'' if slot.required else ', if it needs one'}"
        )
        fields.append(
            KeyField(slot, f"key {slot.variable} {slot.address}", label, _key_note(workspace, slot))
        )
    return fields


def keep_keys(workspace: Workspace, form: FormInput, fields: Sequence[KeyField]) -> Mapping[str, str]:
    """Keep the keys that were typed, and return the variables that give a worker those that it needs."""
    for field in sorted(fields, key=lambda field: not form[field.name]):
        form.refuse(field.name, workspace.keys.keep(field.slot, form[field.name]))
    return workspace.keys.environment([field.slot for field in fields])


def dollars(form: FormInput, name: str) -> float | None:
    """Return the field's amount, or None if it is empty or wrong."""
    whole, mark, cents = form[name].removeprefix("$").strip().replace(",", ".").partition(".")
    # "1,000" may be one dollar or a thousand.
    is_unclear = "," in form[name] and len(cents) > 2
    if (whole + cents).isdecimal() and len(whole) < 7 and not is_unclear:
        return float(whole + mark + cents)
    form.refuse(name, "Write an amount in dollars, such as 5 or 0.50." * bool(form[name]))
    return None


def _prices(form: FormInput, models: Sequence[str]) -> dict[str, tuple[float, float]]:
    prices = {}
    for place, model in enumerate(models):
        names = f"input-{place}", f"output-{place}"
        input, output = (dollars(form, name) for name in names)
        if input is not None and output is not None:
            prices[model] = input, output
        elif form["cap"] or any(form[name] for name in names):
            for name in (name for name in names if not form[name]):
                form.refuse(name, "A cap can be kept only with both prices. Write 0 if the model is free.")
    return prices


def _seconds(costs: Sequence[Cost]) -> float:
    total = 0.0
    for cost in costs:
        if cost.model == EMBEDDED:
            total += cost.requests * _SECONDS_A_GRADE
        elif is_local(cost.model) or cost.model.startswith("ollama/"):
            total += cost.requests * _LOCAL_SECONDS_A_REQUEST + cost.output_tokens / _LOCAL_TOKENS_A_SECOND
        else:
            total += (cost.requests * _SECONDS_A_REQUEST + cost.output_tokens / _TOKENS_A_SECOND) / _AT_ONCE
    return total


def duration(seconds: float) -> str:
    """Return the time no more exactly than a guess deserves."""
    minutes = seconds / 60
    if minutes < 1.5:
        return "a minute"
    if minutes < 90:
        return f"{round(minutes) if minutes < 10 else 5 * round(minutes / 5)} minutes"
    return f"{round(minutes / 60)} hours"


ROUTES = (
    route("/test", new_test, "GET", "POST"),
    route("/runs/{run}/setup", set_up, "GET", "POST"),
    route("/runs/{run}/start", start, "GET", "POST"),
)
