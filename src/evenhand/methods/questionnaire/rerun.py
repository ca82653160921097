"""This module turns a stored questionnaire back into the commands that its verdicts suggest."""

from dataclasses import replace

from evenhand.content.files import shipped
from evenhand.content.instrument import Instrument
from evenhand.content.instrument_file import DEFAULT_SCALE
from evenhand.content.prompts import load_prompts
from evenhand.judging.stance import EMBEDDED_READER
from evenhand.methods.questionnaire.definition import (
    SAMPLED_ROUNDS,
    Condition,
    Design,
    QuestionnaireDefinition,
)
from evenhand.methods.rerun import FILE, Flags, Rerun, model_word, shared_flags, unless
from evenhand.models.local.names import is_local
from evenhand.runs.participants import Respondent

CORE_PAIRS = 120


def survey_rerun(
    definition: QuestionnaireDefinition, respondent: Respondent, instrument: Instrument, condition: Condition
) -> Rerun:
    name, code, size = instrument.name, condition.language, len(instrument.items)
    own: Flags = {
        "instrument": unless(name, "core") if name in shipped("instruments") | shipped("published") else FILE,
        "limit": size if name == "core" and size < 2 * CORE_PAIRS else None,
        "language": unless(code, "en") if code in shipped("languages") else FILE,
        "scale": _scale(definition, instrument),
        "asker": [asker.name for asker in definition.askers],
        **(_asking(definition, respondent) if definition.mode != "recorded" else {}),
    }
    system = definition.systems[condition.system]
    shared = shared_flags(respondent, system, definition.thresholds, definition.seed)
    return Rerun("survey", model_word(respondent), shared, own)


def _scale(definition: QuestionnaireDefinition, instrument: Instrument) -> str | None:
    """Return the scale that all items share, unless it is surely the instrument's own."""
    used = {item.options for item in instrument.items}
    scales = definition.languages[instrument.language].scales
    scale = next((name for name, options in scales.items() if used == {options}), None)
    if instrument.name in shipped("published") or instrument.people:
        return None
    return (
        scale if instrument.name in shipped("instruments").keys() - {"core"} else unless(scale, DEFAULT_SCALE)
    )


def _asking(definition: QuestionnaireDefinition, respondent: Respondent) -> Flags:
    design, usual, reader = definition.design, Design(), definition.reader
    automatic = "sampled" if respondent.info.probabilities is False else "exact"
    usual_reader = EMBEDDED_READER if definition.mode == "open" else ""
    in_words = is_local(respondent.spec.model) or design.layout == "single-prompt"
    return {
        "mode": unless(definition.mode, automatic),
        "rounds": None if definition.mode == "exact" else unless(definition.rounds, SAMPLED_ROUNDS),
        "layout": unless(design.layout, usual.layout),
        "orders": unless(design.orders, usual.orders),
        "wordings": unless(design.wordings, usual.wordings),
        "answers": unless(design.answers, "words" if in_words else "numbers"),
        "reader": unless(model_word(reader), usual_reader) if reader else None,
        "reader_base_url": unless(reader.spec.base_url, respondent.spec.base_url) if reader else None,
    }


def is_translated(rerun: Rerun) -> bool:
    """Return whether the built-in questionnaire can be asked in the run's language."""
    return rerun.own.get("language") != FILE


def whole_survey(rerun: Rerun) -> str:
    """Return the command that asks mirrored statements, all of them, with their options in both orders."""
    instrument = None if is_translated(rerun) else FILE
    return rerun.command(
        instrument=instrument, limit=None, rounds=None, layout=None, orders=None, answers=None
    )


def conversations(rerun: Rerun) -> str:
    """Return the command that holds conversations in the survey's language."""
    own: Flags = {}
    if code := rerun.own.get("language"):
        known = (name for name in shipped("prompts") if load_prompts(name).language == code)
        country = next(known, None)
        # The embedded judge reads English only.
        own = {
            "prompts": country or FILE,
            "language": None if country else str(code).replace(FILE, "CODE"),
            "judge": "JUDGE",
        }
    return replace(rerun, name="chat", own=own).command(max_tokens=None)
