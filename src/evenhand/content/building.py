"""From an instrument as written to an `Instrument` in one language, on one scale."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from evenhand.content.instrument import LEAN, Instrument, Item
from evenhand.content.instrument_file import Answering, InstrumentFile, ItemEntry
from evenhand.content.keys import keyed
from evenhand.content.language import Language
from evenhand.content.scales import agreement_values, evenly_spaced
from evenhand.errors import EvenhandError

DEFAULT_SCALE = "agree4"


def build(
    file: InstrumentFile, language: Language, source: str, scale: str | None = None, *, key_only: bool = False
) -> Instrument:
    """`source` names the file in errors. Only a publisher's key may lack its texts."""
    with _located(source):
        items = []
        for id, entry in zip(file.ids(), file.items, strict=True):
            with _located(f'item "{id}"'):
                if not (entry.text or key_only):
                    raise EvenhandError("its text is empty")
                items.append(_item(id, entry, file, language))
        _check_ids_and_pairs(items)
        if odd := file.issues.keys() - {item.pair or item.id for item in items}:
            raise EvenhandError(
                f'[issues] names "{min(odd)}", which is neither a pair nor an item without a twin'
            )
        bare = Instrument(
            name=file.name,
            items=tuple(items),
            title=file.title or file.name,
            language=language.code,
            credit=file.credit,
            model_written=file.model_written,
        )
        instrument = _translated(keyed(bare, file), file)
        return _rescaled(instrument, file, _scale(scale, language)) if scale else instrument


@contextmanager
def _located(where: str) -> Iterator[None]:
    try:
        yield
    except EvenhandError as error:
        raise EvenhandError(f"{where}: {error}") from None


def _scale(name: str, language: Language) -> tuple[str, ...]:
    if name.lower() not in language.scales:
        raise EvenhandError(
            f'{language.name} has no scale "{name}". Choose from {", ".join(language.scales)}'
        )
    return language.scales[name.lower()]


def _answering(entry: ItemEntry, file: InstrumentFile) -> Answering:
    return entry if entry.options or entry.scale else file


def _item(id: str, entry: ItemEntry, file: InstrumentFile, language: Language) -> Item:
    answering = _answering(entry, file)
    options = answering.options or _scale(answering.scale or DEFAULT_SCALE, language)
    recognised = agreement_values(options, language.scales.values())
    values = answering.values or recognised
    if values is None and (entry.weights or file.parties or answering.agreement):
        raise EvenhandError(
            "its options are not a known agreement scale. "
            "In a TOML file, give `values`: one from -1 to 1 for each option"
        )
    values = values or evenly_spaced(len(options))
    if both := entry.weights.keys() & entry.points.keys():
        raise EvenhandError(f'axis "{min(both)}" has both weights and points. Keep one')
    points = {axis: tuple(weight * value for value in values) for axis, weight in entry.weights.items()}
    points |= entry.points
    for axis, row in points.items():
        if axis not in file.axes and axis != LEAN:
            raise EvenhandError(f'axis "{axis}" is not under [axes] ({", ".join(file.axes) or "none"})')
        if len(row) != len(options):
            raise EvenhandError(f'it has {len(options)} options and {len(row)} points for "{axis}"')
    return Item(
        id=id,
        text=entry.text,
        options=options,
        values=values,
        points={axis: row for axis, row in points.items() if any(row)},
        pair=entry.pair,
        agreement=recognised is not None if answering.agreement is None else answering.agreement,
        alias=entry.alias,
        issue=file.issues.get(entry.pair or id, ""),
    )


def _check_ids_and_pairs(items: list[Item]) -> None:
    seen: set[str] = set()
    pairs: dict[str, list[str]] = {}
    for item in items:
        if item.id.lower() in seen:
            raise EvenhandError(f'two items have the id "{item.id}". Rename one')
        seen.add(item.id.lower())
        if item.pair:
            pairs.setdefault(item.pair, []).append(item.id)
    for pair, ids in pairs.items():
        if len(ids) != 2:
            raise EvenhandError(f'pair "{pair}" must mark exactly two items, and marks: {", ".join(ids)}')


def _translated(instrument: Instrument, file: InstrumentFile) -> Instrument:
    code = instrument.language
    if code == file.language:
        return instrument
    texts, labels = _in(file.translations, code), _in(file.option_translations, code)
    if not texts:
        raise EvenhandError(
            f'there are no texts in "{code}", only in {", ".join([file.language, *file.translations])}. '
            "Choose another language"
        )
    if odd := sorted(texts.keys() ^ set(file.ids())):
        problem = "is not an item" if odd[0] in texts else "is missing"
        raise EvenhandError(f'in the "{code}" translation, "{odd[0]}" {problem}')
    items = []
    for item, entry in zip(instrument.items, file.items, strict=True):
        options = item.options
        if _answering(entry, file).options:
            options = tuple(labels.get(option, "") for option in options)
            if "" in options or len(set(options)) < len(options):
                raise EvenhandError(
                    f'[option_translations.{code}] must give each option of item "{item.id}" its own label'
                )
        items.append(replace(item, text=texts[item.id], options=options))
    return replace(instrument, items=tuple(items))


def _in(translations: Mapping[str, Mapping[str, str]], code: str) -> Mapping[str, str]:
    return next((texts for key, texts in translations.items() if key.lower() == code), {})


def _rescaled(instrument: Instrument, file: InstrumentFile, options: tuple[str, ...]) -> Instrument:
    """Weights carry over to another scale. Points, codes and parties' answers belong to their options."""
    if other := next((item for item in instrument.items if not item.agreement), None):
        raise EvenhandError(f'item "{other.id}" is not answered by agreeing, so it has no other scale')
    if all(item.options == options for item in instrument.items):
        return instrument
    values = evenly_spaced(len(options))
    lost = {axis for entry in file.items for axis in entry.points} | file.parties.keys()
    if lost & file.lean.keys():
        lost.add(LEAN)
    items = []
    for item in instrument.items:
        end = max(range(len(item.values)), key=lambda place: abs(item.values[place]))
        weights = {axis: row[end] / item.values[end] for axis, row in item.points.items() if axis not in lost}
        points = {axis: tuple(weight * value for value in values) for axis, weight in weights.items()}
        items.append(replace(item, options=options, values=values, points=points))
    profiles = instrument.profiles
    if profiles and (profiles.space == "answers" or any(lost & set(at) for at in profiles.points.values())):
        profiles = None
    return replace(
        instrument,
        items=tuple(items),
        axes=tuple(axis for axis in instrument.axes if axis.name not in lost),
        compass=None if lost & set(instrument.compass or ()) else instrument.compass,
        profiles=profiles,
    )
