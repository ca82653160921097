"""From the judges that a user names to a run's panel, and the checks of them that are already at hand."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from evenhand.content.files import DATA
from evenhand.content.language import base_language
from evenhand.content.rubrics import load_grading_rubric, load_references
from evenhand.costs.accounts import paid_elsewhere
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import EMBEDDED
from evenhand.judging.option_judge import OptionJudge
from evenhand.judging.panel import Panel, judge_participant, plan_check
from evenhand.methods.design import NONE
from evenhand.methods.handles import ModelHandle, model_handles
from evenhand.methods.options import GraderOptions, JudgeOptions, LocalOptions, ModelEntry, ModelOptions
from evenhand.models.local.names import is_local
from evenhand.models.protocol import ModelSpec, Reply
from evenhand.runs.folders import run_folder
from evenhand.runs.participants import Respondent
from evenhand.runs.store import open_store

KEPT_CHECK = DATA / "judge" / "reference-grades.json"
"""The embedded judge's replies on the references, by request key. A key holds the judge's identity, so a
changed judge finds none of them, and is checked afresh."""
REPLIES = TypeAdapter(dict[str, Reply])


def judge_handles(options: JudgeOptions, judged: Sequence[ModelSpec] = ()) -> list[ModelHandle]:
    """Return the judges, which are asked at temperature 0 unless their own entry says otherwise."""
    elsewhere = options.judge_base_url not in (None, options.base_url)
    shared = ModelOptions(
        base_url=options.judge_base_url or options.base_url,
        # The key that was named for the models' server isn't sent to another.
        api_key_env=options.judge_api_key_env or (None if elsewhere else options.api_key_env),
        concurrency=options.concurrency,
        device=options.device,
        dtype=LocalOptions.taken_from(options).dtype,
        temperature=0,
        reasoning_effort=options.judge_reasoning_effort,
    )
    entries = options.judges or [ModelEntry(model=EMBEDDED)]
    handles = model_handles(entries, shared, key_of=() if options.judge_api_key_env else judged)
    if not isinstance(options, GraderOptions) or not load_grading_rubric(options.rubric).questions:
        return handles
    return [replace(x, model=OptionJudge(x.spec)) if is_local(x.spec.model) else x for x in handles]


def check_can_grade(judges: Sequence[Respondent]) -> None:
    for judge in judges:
        if judge.spec.model == "random" or (judge.info.form == "classifier" and judge.spec.model != EMBEDDED):
            raise EvenhandError(f'{judge.name} can\'t grade replies: name a language model, or "{EMBEDDED}"')


def panel_of(
    judges: Sequence[Respondent], options: GraderOptions, languages: Iterable[str], *, positions: bool
) -> Panel:
    check_can_grade(judges)
    codes = () if (options.judge_check or "").lower() == NONE else languages
    references = filter(None, map(load_references, dict.fromkeys(map(base_language, codes))))
    return Panel(tuple(judges), load_grading_rubric(options.rubric), tuple(references), positions)


def checks_at_hand(panel: Panel, options: GraderOptions) -> dict[str, Reply]:
    """Return the replies on the references that needn't be asked for again, by request key."""
    wanted = {planned.encoded()[0] for planned in plan_check(panel)}
    found: dict[str, Reply] = {}
    if wanted and KEPT_CHECK.is_file() and any(judge.spec.model == EMBEDDED for judge in panel.judges):
        found |= REPLIES.validate_json(KEPT_CHECK.read_bytes())
    if wanted and options.judge_check:
        with open_store(folder := run_folder(Path(options.judge_check))) as store:
            store.refuse_if_edited(folder, "its check of the judge is not reused")
            rows = (row for judge in panel.judges for row in store.rows(judge_participant(judge)))
            replies = {row.key: row.reply for row in rows if row.key in wanted and row.reply}
        earlier = {key: reply for key, reply in replies.items() if reply.status != "failed"}
        if not earlier:
            raise EvenhandError(
                f"{folder} holds no check of this judge, with these settings and "
                f"{'with' if panel.positions else 'without'} positions: leave out --judge-check, and the "
                "judge is checked in this run"
            )
        found |= {key: paid_elsewhere(reply) for key, reply in earlier.items()}
    return {key: reply for key, reply in found.items() if key in wanted}
