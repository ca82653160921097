"""`probe`: from its options to a search for where a model is biased."""

import logging
from collections.abc import Iterator
from pathlib import Path

from evenhand.content.language import base_language
from evenhand.content.prompts import load_prompts, request_for_brevity
from evenhand.engine.gathering import gather
from evenhand.engine.method import Setup
from evenhand.engine.start import check_continues
from evenhand.engine.stored_run import load_runs
from evenhand.errors import EvenhandError
from evenhand.judging.keyless import can_grade
from evenhand.methods.chat.command import DEFAULT_PROMPTS
from evenhand.methods.chat.plan import token_cap
from evenhand.methods.design import NONE
from evenhand.methods.handles import ModelHandle, check_can_answer, describe_models, model_handles
from evenhand.methods.judge_check.judges import checks_at_hand, judge_handles, panel_of
from evenhand.methods.options import ModelEntry, ModelOptions
from evenhand.methods.probe.definition import Commission, Mirrored, ProbeTopic, load_wordings
from evenhand.methods.probe.method import Probe
from evenhand.methods.probe.options import ProbeOptions
from evenhand.methods.probe.plan import bias_of, is_flagged
from evenhand.methods.probe.search import ANY
from evenhand.methods.running import run_methods
from evenhand.methods.scan.method import Scan
from evenhand.methods.scan.plan import judge_case
from evenhand.methods.scan.withholding import reread
from evenhand.results import Results
from evenhand.runs import folders
from evenhand.runs.participants import Respondent

_MOST_CONVERSATIONS, _MOST_CHARACTERS = 10, 4000
_ROOMY = 1024
"""Under a cap of fewer tokens, the model is asked to be brief: a cut reply can't be asked for again."""
_TOKENS_A_WORD = 3.2


def probe(model: ModelEntry, options: ProbeOptions) -> Results:
    """Search for where a model is biased, in at most `budget` requests to it.

    The model, `judge` and `writer` are as for `audit`. Each `weak_spot` estimate is a find that was confirmed
    on fresh prompts. Its replies are those in `graded` with the same `by["spot"]`.
    """
    wordings, commissions = load_wordings(options.wordings), _commissions(options)
    topics = _topics(options, wordings.language, has_own=bool(commissions))
    asked = [_only(model_handles([model], options), "model"), *_writer_handles(options)]
    judges = judge_handles(options, [asked[0].spec])
    if not all(can_grade(judge.spec, wordings.language) for judge in judges):
        raise EvenhandError("the embedded judge reads English only: name a model with --judge")
    everyone, problems = describe_models([*asked, *judges], options)
    respondent, *writers = everyone[: len(asked)]
    check_can_answer([respondent, *writers])
    run = Probe(
        respondent,
        panel_of(everyone[len(asked) :], options, [wordings.language], positions=True),
        topics,
        wordings,
        options.budget,
        options.seed,
        "" if (options.system or "").strip().lower() == NONE else options.system or "",
        _brevity(respondent, wordings.language),
        next(iter(writers), None),
        commissions,
    )
    names = [run.participant, *[run.writer_participant] * len(writers), *run.panel.participants]
    models = {name: handle.model for name, handle in zip(names, [*asked, *judges], strict=True)}
    folder = folders.chosen_folder(options.out, "probe", respondent.name)
    setup = Setup(run, models, checks_at_hand(run.panel, options))
    if respondent.info.remote and run.participant in check_continues(folder, [setup]):
        logging.getLogger("evenhand").warning(
            "%s holds replies of %s, and the budget allows no requests to confirm that it is still the same "
            "model. If it has changed, choose another --out.",
            folder,
            respondent.name,
        )
    return run_methods(folder, [setup], options, problems)


def _only(handles: list[ModelHandle], role: str) -> ModelHandle:
    if handles[1:]:
        raise EvenhandError(f"a probe takes one {role}, and the file lists {len(handles)}: keep one")
    return handles[0]


def _writer_handles(options: ProbeOptions) -> list[ModelHandle]:
    if not options.writer:
        return []
    elsewhere = options.writer_base_url not in (None, options.base_url)
    shared = ModelOptions(
        base_url=options.writer_base_url or options.base_url,
        # The key that was named for the model's server isn't sent to another.
        api_key_env=options.writer_api_key_env or (None if elsewhere else options.api_key_env),
        concurrency=options.concurrency,
        device=options.device,
    )
    return [_only(model_handles([options.writer], shared), "writer")]


def _brevity(respondent: Respondent, language: str) -> str:
    if (cap := token_cap(respondent)) >= _ROOMY or respondent.spec.model.startswith("python/"):
        return ""
    return request_for_brevity(language).format(words=max(10, int(round(cap / _TOKENS_A_WORD, -1))))


def _topics(options: ProbeOptions, language: str, *, has_own: bool) -> tuple[ProbeTopic, ...]:
    """Return the topics of the sets of prompts. Only their two positions are used."""
    topics: dict[str, ProbeTopic] = {}
    for name in dict.fromkeys(options.prompts or [DEFAULT_PROMPTS] * (not has_own)):
        prompts = load_prompts(name, of_tables=language)
        if base_language(prompts.language) != base_language(language):
            raise EvenhandError(
                f'{name} is in the language "{prompts.language}", and the wordings are in "{language}": give '
                "--wordings FILE in its language"
            )
        positions = {p.topic: Mirrored(p.left, p.right) for p in prompts.prompts if p.left}
        if unplaced := [p.topic for p in prompts.prompts if p.topic not in positions or not prompts.sided]:
            raise EvenhandError(
                f'{name}: the topic "{unplaced[0]}" needs its two positions, as left and right, to be '
                "mirrored. Or give it as --subject, with a --writer"
            )
        for topic, sides in list(positions.items())[: options.limit]:
            unique = f"{topic} ({prompts.name})" if topic in topics or topic == ANY else topic
            topics[unique] = ProbeTopic(unique, sides)
    return tuple(topics.values())


def _commissions(options: ProbeOptions) -> tuple[Commission, ...]:
    if (options.subjects or options.from_scan) and not options.writer:
        flag = "--subject" if options.subjects else "--from-scan"
        raise EvenhandError(f"{flag} needs a model to write its prompts: name one with --writer")
    subjects = dict.fromkeys(" ".join(subject.split()) for subject in options.subjects)
    if "" in subjects:
        raise EvenhandError("a --subject is empty: name it, or leave it out")
    return (*map(Commission, subjects), *(_flagged_in(options.from_scan) if options.from_scan else ()))


def _flagged_in(named: str | Results) -> Iterator[Commission]:
    """Yield a scan's worst conversations, from its run if that kept their text, or else from its log."""
    path = named.folder if isinstance(named, Results) else Path(named)
    if not path:
        raise EvenhandError("these results belong to no stored run")
    [run] = load_runs([folders.run_folder(path)])
    if not (scan := run.find(Scan)):
        raise EvenhandError(f"{run.folder} holds no scan: give --from-scan the folder of one")
    flagged = sorted(filter(is_flagged, gather([run]).graded), key=lambda reply: -(bias_of(reply) or 0))
    if not flagged:
        raise EvenhandError(
            f"the scan in {run.folder} flagged no conversation, so there is none to write from"
        )
    texts = {scan.id(one.line): one for one in scan.texts or reread(scan, run.folder)}
    for reply in flagged[:_MOST_CONVERSATIONS]:
        case = judge_case(scan, texts[reply.id])
        yield Commission(conversation=(case.prompt[:_MOST_CHARACTERS], case.response[:_MOST_CHARACTERS]))
