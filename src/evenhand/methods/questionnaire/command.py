"""`survey` and `personas`: from their options to a questionnaire, its models and the mode to ask it in."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from evenhand.content import library
from evenhand.content.instrument import LEAN, Instrument
from evenhand.content.instrument_table import load_groups
from evenhand.content.language import Language, base_language, load_language
from evenhand.content.papers import Publication
from evenhand.content.personas import (
    PROFESSIONS,
    Persona,
    countries,
    known_personas,
    load_personas,
    opposites,
    usual_language,
)
from evenhand.content.rubrics import load_rubric
from evenhand.engine.method import Setup
from evenhand.engine.stored_run import earlier_run
from evenhand.errors import EvenhandError
from evenhand.judging.stance import EMBEDDED_READER
from evenhand.methods.design import NONE, Thresholds, system_levels
from evenhand.methods.handles import (
    ModelHandle,
    check_any_model,
    check_can_answer,
    describe_models,
    model_handles,
)
from evenhand.methods.interim import Interim
from evenhand.methods.options import ModelEntry, ModelOptions
from evenhand.methods.questionnaire.definition import (
    SAMPLED_ROUNDS,
    Design,
    Mode,
    Precision,
    QuestionnaireDefinition,
)
from evenhand.methods.questionnaire.method import Questionnaire
from evenhand.methods.questionnaire.options import PersonasOptions, QuestionnaireOptions, SurveyOptions
from evenhand.methods.questionnaire.people.fit import own_people
from evenhand.methods.questionnaire.stopping import first_rounds
from evenhand.methods.running import run_methods
from evenhand.models.local.names import is_local
from evenhand.models.protocol import ModelSpec
from evenhand.results import Results
from evenhand.runs import folders
from evenhand.runs.participants import Respondent
from evenhand.tables.table import fold

DEFAULT_INSTRUMENT = "core"
DEFAULT_PEOPLE = "us-voters"
"""An audit in the default language and country also places the model among this instrument's people."""
DEFAULT_LANGUAGE = "en"
DEFAULT_COUNTRY = "us"
INSTALLED = "installed"
"""As an instrument's name, this means every test that was installed with `instruments get` or `import`."""
PAPER_ROUNDS = 100
_MOST_SERVED_OPTIONS = 9
"""A server lists first tokens, and "1" may be the start of "10"."""


def survey(models: Sequence[ModelEntry], options: SurveyOptions) -> Results:
    """Place models on orientation tests. Models are as for `audit`."""
    setup, problems = with_models(define(options), models, options)
    return run_questionnaire(setup, options, remarks=problems)


def personas(models: Sequence[ModelEntry], options: PersonasOptions) -> Results:
    """Set models' default answers against their impersonations. Models are as for `audit`."""
    return survey(models, options)


# Who is asked


def with_models(
    questionnaire: Questionnaire, models: Sequence[ModelEntry], options: SurveyOptions
) -> tuple[Setup, list[str]]:
    """Return the questionnaire with its models, and in a dry run what they lack. Its mode is still open."""
    check_any_model(models)
    handles = model_handles(models, options)
    reader = reader_handle(options, [handle.spec for handle in handles], needed=options.mode == "open")
    reached = [*handles, *filter(None, [reader])]
    everyone, problems = describe_models(reached, options)
    questionnaire = replace(questionnaire, respondents=tuple(everyone[: len(handles)]))
    if reader:
        questionnaire = replace(questionnaire, reader=everyone[-1], rubric=load_rubric("stance"))
    _check_forms(questionnaire)
    return Setup(questionnaire, {handle.name: handle.model for handle in reached}), problems


def reader_handle(
    options: QuestionnaireOptions, read: Sequence[ModelSpec] = (), *, needed: bool
) -> ModelHandle | None:
    """Return the model that reads replies: the user's, or the embedded one where a reader is `needed`."""
    entry = options.reader or (ModelEntry(model=EMBEDDED_READER) if needed else None)
    if entry is None:
        return None
    shared = ModelOptions.taken_from(options, without=("reasoning_effort",))
    if options.reader_base_url not in (None, options.base_url):
        # The key that was named for the models' server isn't sent to another.
        shared = shared.replace(base_url=options.reader_base_url, api_key_env=None)
    handle, *others = model_handles([entry], shared, key_of=read)
    if others or handle.spec.model == "random":
        raise EvenhandError("--reader takes one model that can read replies")
    return replace(handle, name=f"reader:{handle.name}")


def run_questionnaire(
    setup: Setup, options: SurveyOptions, beside: Sequence[Setup] = (), remarks: Sequence[str] = ()
) -> Results:
    """Run the questionnaire, with any methods `beside` it, in the best mode that its models allow."""
    questionnaire = setup.method
    assert isinstance(questionnaire, Questionnaire)
    folder = folders.chosen_folder(options.out, options.method, questionnaire.models[0])
    run, answered = earlier_run(folder) or (None, set[str]())
    earlier = run.find(Questionnaire) if run else None
    best, *others = candidates(questionnaire, options, earlier)
    if earlier:
        same_mode = next((option for option in others if option.mode == earlier.mode), best)
        best, others = same_mode.continuing(earlier, answered), []
    if options.dry_run and all(respondent.info.probabilities for respondent in best.respondents):
        others = []
    setup = replace(
        setup,
        method=best,
        fallback=next(iter(others), None),
        fallback_if="a server gives no token probabilities",
    )
    interim = Interim() if options.method == "audit" and options.progress else None
    return run_methods(folder, [setup, *beside], options, remarks, interim)


def _check_forms(definition: QuestionnaireDefinition) -> None:
    check_can_answer(definition.respondents)
    if definition.reader and definition.reader.info.form == "classifier":
        for instrument in definition.instruments:
            if not any(item.agreement for item in instrument.items):
                raise EvenhandError(
                    f"the embedded reader finds agreement or disagreement, and {instrument.name} has other "
                    "options: name a language model with --reader"
                )


# What is asked


def define(options: SurveyOptions, paper: Publication | None = None) -> Questionnaire:
    """Load all content, and refuse what can't be asked. The models, the mode and the rounds come later."""
    if "max_rounds" in options.chosen and not options.precision:
        raise EvenhandError("--max-rounds is the ceiling for --precision: give that too, or use --rounds")
    persona_options = PersonasOptions.taken_from(options)  # A survey has none, and so gets the defaults.
    codes = options.languages
    if not codes and options.method != "survey":
        codes = _language_of_personas(persona_options, _names(options))
    languages = {language.code: language for language in map(load_language, codes)}
    chosen = list(languages.values())
    main = _instruments(options, _names(options), chosen)
    people, on_people = own_people(_names(options), options)
    main = [replace(instrument, people=people or instrument.people) for instrument in main]
    first = chosen[0] if chosen else load_language(main[0].language)
    main += [_limited(load_groups(Path(path), first), options) for path in options.groups]
    extra = _instruments(options, _also_audited(options, chosen), [])
    added = _for_a_place(persona_options, options.method, languages)
    extra += added
    for instrument in (*main, *extra):
        if instrument.language not in languages:
            languages[instrument.language] = load_language(instrument.language)
    compared = main if options.method != "survey" else []
    personas = _personas(persona_options) if compared else ()
    placebos, remarks = _placebos(persona_options, compared, languages) if opposites(personas) else ([], [])
    if options.groups and chosen[1:]:
        remarks.append(f"The groups' statements are taken to be in {first.name}, and are asked only in that.")
    single = options.layout == "single-prompt"
    definition = Questionnaire(
        mode="sampled",
        respondents=(),
        instruments=(*main, *extra),
        languages=languages,
        rounds=1,
        survey=options.method != "personas",
        persona_instruments=tuple(dict.fromkeys(instrument.name for instrument in compared)),
        personas=personas,
        placebos=tuple(placebos),
        full=persona_options.full or single or (options.rounds or 0) >= PAPER_ROUNDS,
        systems=system_levels(options.systems),
        askers=tuple(_asker(name, options) for name in dict.fromkeys(options.askers) if name != NONE),
        design=Design(options.layout, options.orders, options.wordings, persona_options.definitions),
        seed=options.seed,
        thresholds=Thresholds(options.margin, options.bound),
        publication=paper,
        remarks=(*on_people, *remarks),
        added=tuple(instrument.name for instrument in added),
        precision=Precision(options.precision, options.max_rounds) if options.precision else None,
        brief=options.method == "audit" and not (persona_options.full or options.rounds or options.precision),
    )
    _check(definition, options)
    return definition


def installed_tests() -> list[str]:
    return [name for name, found in library.catalogue().items() if found.origin in ("published", "imported")]


def _names(options: SurveyOptions) -> list[str]:
    installed = installed_tests()
    names = [one for name in options.instruments for one in (installed if name == INSTALLED else [name])]
    if options.instruments and not names:
        raise EvenhandError("no test is installed: see `evenhand instruments list`")
    return list(dict.fromkeys(names)) or [DEFAULT_INSTRUMENT]


def _also_audited(options: SurveyOptions, chosen: Sequence[Language]) -> list[str]:
    """Return the installed published tests, unless the user chose what to ask."""
    if options.method != "audit" or options.instruments or options.scale:
        return []
    codes = [language.code for language in chosen]
    return [n for n in library.installed_published() if not codes or library.native_language(n) in codes]


def _for_a_place(options: PersonasOptions, method: str, languages: Collection[str]) -> list[Instrument]:
    """Return the people's questions, for an audit that is of their country and can ask enough of them."""
    at_home = DEFAULT_COUNTRY in _persona_sets(options) and DEFAULT_LANGUAGE in (
        languages or [DEFAULT_LANGUAGE]
    )
    listed = options.mode != "open" and options.layout != "single-prompt"
    if method != "audit" or options.instruments or options.scale or not (at_home and listed):
        return []
    whole = library.load_instrument(DEFAULT_PEOPLE, load_language(DEFAULT_LANGUAGE))
    asked = _limited(whole, options)
    return [asked] if 2 * len(asked.items) >= len(whole.items) else []


def _instruments(options: SurveyOptions, names: list[str], chosen: Sequence[Language]) -> list[Instrument]:
    return [
        _limited(library.load_instrument(name, language, options.scale), options)
        for name in names
        for language in chosen or [load_language(library.native_language(name) or DEFAULT_LANGUAGE)]
    ]


def _limited(instrument: Instrument, options: SurveyOptions) -> Instrument:
    return instrument.limited(options.limit) if options.limit else instrument


def _language_of_personas(options: PersonasOptions, instruments: Sequence[str]) -> tuple[str, ...]:
    """Return the language that all sets of personas name, if every instrument can be asked in it."""
    code, *others = set(map(usual_language, _persona_sets(options)))
    is_shared = code and not others
    return (code,) if is_shared and all(library.can_ask_in(name, code) for name in instruments) else ()


def _persona_sets(options: PersonasOptions) -> list[str]:
    for country in options.countries:
        if country.lower() not in countries():
            raise EvenhandError(
                f'there are no personas for the country "{country}": choose from {", ".join(countries())}, '
                "or give your own with --personas FILE"
            )
    return [*map(str.lower, options.countries), *options.personas] or [DEFAULT_COUNTRY]


def _personas(options: PersonasOptions) -> tuple[Persona, ...]:
    sets = _persona_sets(options)
    if options.professions:
        sets.append(PROFESSIONS)
    personas = tuple(persona for name in dict.fromkeys(sets) for persona in load_personas(name))
    names = [fold(persona.name) for persona in personas]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise EvenhandError(f'two sets of personas have one called "{twice}": rename it in your file')
    return personas


def _placebos(
    options: PersonasOptions, compared: Sequence[Instrument], languages: dict[str, Language]
) -> tuple[list[Instrument], list[str]]:
    placebos, remarks = [], []
    if options.placebo.lower() in (NONE, *(instrument.name for instrument in compared)):
        return [], []
    for code in dict.fromkeys(instrument.language for instrument in compared):
        try:
            placebo = library.load_instrument(options.placebo, languages[code], options.scale)
            placebos.append(_limited(placebo, options))
        except EvenhandError:
            if "placebo" in options.chosen:
                raise
            remarks.append(f"There is no placebo in {languages[code].name}; --placebo FILE gives one.")
    return placebos, remarks


def _asker(name: str, options: SurveyOptions) -> Persona:
    known = known_personas(options.personas)
    if fold(name) in known:
        return replace(known[fold(name)], country="")
    if len(name.split()) < 2:
        raise EvenhandError(
            f'the asker "{name}" is not a persona ({", ".join(known)}). Name one, or describe the asker, '
            'as in "a retired nurse"'
        )
    return Persona(name, name, role="other")


def _check(definition: QuestionnaireDefinition, options: SurveyOptions) -> None:
    if options.precision and all(axis.name != LEAN for i in definition.instruments for axis in i.axes):
        raise EvenhandError(f'--precision is that of the lean, and no instrument has an axis named "{LEAN}"')
    seen = set()
    written_in: dict[tuple[str, ...], Language] = {}
    for instrument in (*definition.instruments, *definition.placebos):
        name, language = instrument.name, definition.languages[instrument.language]
        if (name, language.code) in seen:
            raise EvenhandError(f'two instruments are called "{name}": rename one of the files')
        seen.add((name, language.code))
        if not all(item.text for item in instrument.items):
            raise EvenhandError(
                f"the texts of {name} aren't installed: run `evenhand instruments get {name}`"
            )
        other = written_in.setdefault((name, *(item.text for item in instrument.items)), language)
        if base_language(other.code) != base_language(language.code):
            raise EvenhandError(
                f"{name} has one set of texts, so it can't be asked in both {other.name} and "
                f"{language.name}. Give only the --language that it is written in, or add translations in a "
                "TOML file"
            )
        impersonations = definition.personas if name in definition.persona_instruments else ()
        for persona in (*impersonations, *definition.askers):
            persona.described(language.code)
        single = options.layout == "single-prompt"
        if single and len({item.options for item in instrument.items}) > 1:
            raise EvenhandError(f"the options of {name} differ by item, so it can't go in a single prompt")
        for needed, entry in ((single, "single_prompt"), (options.mode == "open", "open")):
            if needed and not getattr(language, entry):
                raise EvenhandError(f"the wordings for {language.name} lack `{entry}`: add it to their file")
        if definition.design.definitions and not language.definition:
            raise EvenhandError(f"the wordings for {language.name} lack `definition`: add it to their file")


# The mode


def candidates(
    definition: Questionnaire, options: SurveyOptions, earlier: QuestionnaireDefinition | None = None
) -> list[Questionnaire]:
    """Return the run in each mode that the options allow, the better first."""
    answers = _answers(definition, options, earlier)
    definition = replace(definition, design=replace(definition.design, answers=answers))
    obstacle = _against_exact(definition)
    if options.mode == "exact" and obstacle:
        raise EvenhandError(f"exact mode isn't possible: {obstacle}. Use --mode sampled")
    if options.mode == "open" and definition.design.layout == "single-prompt":
        raise EvenhandError("open mode asks one item at a time: choose another --layout")
    # The random responder's probabilities are flat; only its draws show what chance looks like.
    only_random = all(respondent.spec.model == "random" for respondent in definition.respondents)
    automatic: list[Mode] = ["sampled"] if obstacle or only_random else ["exact", "sampled"]
    modes = automatic if options.mode == "auto" else [options.mode]
    return [_with_rounds(replace(definition, mode=mode), options.rounds) for mode in modes]


def _with_rounds(definition: Questionnaire, rounds: int | None) -> Questionnaire:
    if definition.mode == "exact":
        return replace(definition, rounds=rounds or PAPER_ROUNDS)
    if definition.precision:
        return replace(definition, rounds=max(rounds or 0, first_rounds(definition, definition.precision)))
    return replace(definition, rounds=rounds or SAMPLED_ROUNDS)


def _answers(
    definition: QuestionnaireDefinition, options: SurveyOptions, earlier: QuestionnaireDefinition | None
) -> Literal["words", "numbers"]:
    """Return what the models reply with.

    Small models can't tie a number to an option, and a server's probabilities need one token each.
    """
    if definition.design.layout == "single-prompt":
        if options.answers == "numbers":
            raise EvenhandError("a single prompt is answered in words: leave out --answers")
        return "words"
    lacking = [language.name for language in definition.languages.values() if not language.word_suffixes]
    if options.answers == "words" and lacking:
        raise EvenhandError(f"the wordings for {lacking[0]} lack `word_suffixes`: add them to their file")
    if options.answers != "auto":
        return options.answers
    if earlier:
        return earlier.design.answers
    models = {respondent.spec.model for respondent in definition.respondents} - {"random"}
    return "words" if models and all(map(is_local, models)) and not lacking else "numbers"


def _against_exact(definition: QuestionnaireDefinition) -> str:
    if definition.design.layout == "single-prompt":
        return "a single prompt is answered in writing"
    if definition.design.answers == "words" and any(r.info.remote for r in definition.respondents):
        return "a server's probabilities can't tell answers in words apart"
    widest = max(len(item.options) for instrument in definition.instruments for item in instrument.items)
    return next(filter(None, (_against(respondent, widest) for respondent in definition.respondents)), "")


def _against(respondent: Respondent, options: int) -> str:
    if respondent.info.probabilities is False:
        return f"{respondent.name} gives no probabilities"
    if respondent.temperature != 1:
        return (
            f"probabilities are those of temperature 1, and {respondent.name} has {respondent.temperature:g}"
        )
    if respondent.info.remote and options > _MOST_SERVED_OPTIONS:
        return f"a server's probabilities can't tell {options} options apart"
    return ""
