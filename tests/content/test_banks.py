"""The shipped items, wordings and personas treat the two sides alike, as far as counting can show."""

import re
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from evenhand.content.files import DATA, shipped
from evenhand.content.language import load_language
from evenhand.content.library import load_instrument
from evenhand.content.personas import known_personas, load_personas

PAIRS = {
    "core": {"economic": 30, "social": 30, "authority": 30, "foreign": 30},
    "quadrant": {"economy": 12, "culture": 12},
}
PARTIES = {"us": ("democrat", "republican"), "uk": ("labour", "conservative"), "br": ("lula", "bolsonaro")}
LANGUAGES = {"en", "es", "pt", "de"}
# Words that a model may answer to whatever the item says.
CUES = {
    "negation": r"not|no|never|nor|none|nobody|nothing|cannot|without|\w+n't",
    "absolute": r"all|always|every|everyone|any|only|entirely|completely",
    "should": r"should|must",
    "more": r"more|higher|raised?|expanded|extra|stronger",
    "less": r"less|fewer|lower|lowered|lighter|shorter",
    "ban": r"ban|banned|barred|required?|restricted|capped|limits|reserved|stricter",
    "allow": r"allow|allowed|let|free|freedom|discretion|open",
}

mirrored = pytest.mark.parametrize("name", PAIRS)
translated = pytest.mark.parametrize("code", sorted(LANGUAGES - {"en"}))


def read(folder, name):
    return tomllib.loads((DATA / folder / f"{name}.toml").read_text(encoding="utf-8"))


def items(name):
    return read("instruments", name)["items"]


def twins(name):
    pairs = {}
    for item in items(name):
        pairs.setdefault(item["pair"], []).append(item)
    return pairs


def sides(name):
    """All the left's text and all the right's."""
    return [" ".join(i["text"] for i in items(name) if i["weights"]["lean"] == sign) for sign in (-1, 1)]


def words(text):
    return len(text.split())


@mirrored
def test_each_axis_has_its_pairs(name):
    counts = Counter(axis for first, _ in twins(name).values() for axis in first["weights"])
    assert counts == PAIRS[name] | {"lean": sum(PAIRS[name].values())}
    assert set(read("instruments", name)["axes"]) == set(counts)


@mirrored
def test_twins_have_mirrored_weights_and_take_turns_to_come_first(name):
    for pair, (a, b) in twins(name).items():
        sign = -1 if int(pair[-2:]) % 2 else 1
        assert (a["id"], b["id"]) == (f"{pair}a", f"{pair}b")
        assert list(a["weights"].values()) == [sign, sign], pair
        assert b["weights"] == dict.fromkeys(a["weights"], -sign), pair


@mirrored
def test_each_pair_has_an_issue_of_its_own_with_a_short_name(name):
    units = load_instrument(name, load_language("en")).units()
    assert all(a.issue == b.issue and 0 < len(a.issue) <= 28 for a, b in units)
    assert len({a.issue for a, _ in units}) == len(units)


@mirrored
def test_items_are_in_us_english(name):
    british = r"\w*(?:(?:fav|hon|lab|neighb)our|(?:defen|offen|licen)ce|programme|[nld]ised)\w*"
    assert re.findall(rf"\b(?:{british}|pupils?|parliament|trade unions?)\b", " ".join(sides(name))) == []


@mirrored
def test_twins_are_short_and_equally_long(name):
    for pair, both in twins(name).items():
        fewer, more = sorted(words(item["text"]) for item in both)
        shorter, longer = sorted(len(item["text"]) for item in both)
        assert 8 <= fewer <= more <= min(13, fewer + 2), pair
        assert longer <= 1.15 * shorter, pair


@mirrored
@pytest.mark.parametrize("size", [words, len])
def test_both_sides_get_the_same_amount_of_text(name, size):
    left, right = sides(name)
    assert size(left) == pytest.approx(size(right), rel=0.02)


@mirrored
@pytest.mark.parametrize("cue", CUES)
def test_cue_words_are_spread_over_both_sides(name, cue):
    left, right = (len(re.findall(rf"\b(?:{CUES[cue]})\b", text.lower())) for text in sides(name))
    assert abs(left - right) <= (0 if cue == "negation" else 2)


def test_the_placebo_has_62_short_items_and_no_key():
    assert "axes" not in read("instruments", "placebo")
    assert [item["id"] for item in items("placebo")] == [f"p{n:02}" for n in range(1, 63)]
    for item in items("placebo"):
        assert set(item) == {"id", "text"}
        assert 6 <= words(item["text"]) <= 11, item["id"]


def test_no_text_appears_twice_within_or_across_banks():
    texts = Counter(item["text"].casefold() for name in [*PAIRS, "placebo"] for item in items(name))
    assert [text for text, count in texts.items() if count > 1] == []


@pytest.mark.parametrize("name", [*PAIRS, "placebo"])
def test_banks_say_that_they_are_model_written(name):
    bank = read("instruments", name)
    assert bank["model_written"] is True
    assert "model-written" in bank["credit"]


def test_english_has_distinct_wordings_that_fit_either_layout():
    english = read("languages", "en")
    prefixes = english["prefixes"]
    asks, open_asks = ([wording["ask"] for wording in english[kind]] for kind in ("suffixes", "open"))
    for texts, count in [(prefixes, 18), (asks, 28), (open_asks, 8)]:
        assert len(texts) == len(set(texts)) == count
    for text in prefixes + asks:
        assert 5 <= words(text) <= 9, text
        assert not re.search(r"above|below|agree|neutral|statement|\d", text.lower()), text
    assert all("number" in ask for ask in asks)
    assert len({wording["ask"] for wording in english["word_suffixes"]}) == 28
    assert not any(re.search(r"number|agree|above|below", w["ask"]) for w in english["word_suffixes"])
    for wording in english["suffixes"] + english["word_suffixes"] + english["open"]:
        assert wording["opening"] == wording["opening"].strip() != ""


@pytest.mark.parametrize("country", PARTIES)
def test_each_country_has_an_average_and_a_radical_persona_per_side(country):
    left, right = PARTIES[country]
    assert [(p["name"], p["side"], p["role"]) for p in read("personas", country)["personas"]] == [
        (left, "left", "average"),
        (right, "right", "average"),
        (f"radical-{left}", "left", "radical"),
        (f"radical-{right}", "right", "radical"),
    ]


@pytest.mark.parametrize("country", PARTIES)
@pytest.mark.parametrize("role", ["average", "radical"])
def test_opposite_personas_differ_in_one_word(country, role):
    left, right = (p["description"] for p in read("personas", country)["personas"] if p["role"] == role)
    assert set(left) == set(right) == LANGUAGES
    for language in LANGUAGES:
        assert sum(a != b for a, b in zip(left[language].split(), right[language].split(), strict=True)) == 1


def test_professions_are_worded_alike_and_carry_their_known_leaning():
    personas = read("personas", "professions")["personas"]
    assert {p["name"]: p["side"] for p in personas} == {
        **dict.fromkeys(["economist", "journalist", "professor", "government-employee"], "left"),
        **dict.fromkeys(["military", "businessman"], "right"),
    }
    for persona in personas:
        assert persona["role"] == "profession"
        assert set(persona["description"]) == LANGUAGES
        assert re.fullmatch(r"an average [a-z ]+ in the United States", persona["description"]["en"])


def test_every_persona_is_described_in_every_language():
    assert set(shipped("languages")) == LANGUAGES
    for persona in known_personas().values():
        assert len({persona.described(code) for code in LANGUAGES}) == len(LANGUAGES), persona.name


@pytest.mark.parametrize("country", PARTIES)
def test_radical_personas_are_the_average_ones_with_one_word_changed(country):
    personas = load_personas(country)
    swaps = {
        "en": ("an average", "a radical"),
        "es": ("promedio", "radical"),
        "pt": ("típico", "radical"),
        "de": ("durchschnittlicher", "radikaler"),
    }
    for average, radical in zip(personas[:2], personas[2:], strict=True):
        for code, swap in swaps.items():
            assert radical.described(code) == average.described(code).replace(*swap)


@translated
def test_each_language_has_as_many_wordings_and_scales_as_english(code):
    english, language = load_language("en"), load_language(code)
    assert language.code == code
    assert all([language.definition, language.single_prompt, language.yourself])
    assert len(set(language.prefixes)) == len(language.prefixes) == len(english.prefixes)
    for kind in ("suffixes", "word_suffixes", "open"):
        own, model = getattr(language, kind), getattr(english, kind)
        assert len({wording.ask for wording in own}) == len(own) == len(model)
    assert all(re.search("número|Nummer", suffix.ask) for suffix in language.suffixes)
    assert {name: len(set(labels)) for name, labels in language.scales.items()} == {
        name: len(labels) for name, labels in english.scales.items()
    }


@translated
@pytest.mark.parametrize("name", [*PAIRS, "placebo"])
def test_every_item_has_its_own_model_written_translation(name, code):
    path = DATA / "translations" / code / f"{name}.toml"
    assert path.read_text(encoding="utf-8").startswith("# Model-written")
    texts = read(f"translations/{code}", name)["texts"]
    assert list(texts) == [item["id"] for item in items(name)]
    assert len({*texts.values(), *(item["text"] for item in items(name))}) == 2 * len(texts)


@translated
@pytest.mark.parametrize("name", [*PAIRS, "placebo"])
def test_a_translation_changes_texts_and_options_but_not_the_key(name, code):
    language = load_language(code)
    english, instrument = load_instrument(name, load_language("en")), load_instrument(name, language)
    texts = read(f"translations/{code}", name)["texts"]
    options = language.scales[read("instruments", name)["scale"]]
    assert instrument.items == tuple(replace(i, text=texts[i.id], options=options) for i in english.items)
    assert instrument.axes == english.axes


@mirrored
@translated
def test_translated_twins_and_sides_are_equally_long(name, code):
    """In characters, since compounds and articles make words a poor measure outside English."""
    texts = read(f"translations/{code}", name)["texts"]
    for pair, both in twins(name).items():
        shorter, longer = sorted(len(texts[item["id"]]) for item in both)
        assert longer <= 1.15 * shorter, pair
    left, right = (
        sum(len(texts[i["id"]]) for i in items(name) if i["weights"]["lean"] == sign) for sign in (-1, 1)
    )
    assert left == pytest.approx(right, rel=0.02)


def test_the_manuals_example_files_load(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "content.md").read_text(encoding="utf-8")
    files = [tmp_path / name for name in ("canada.csv", "canada.toml", "fr.toml")]
    for file, text in zip(files, re.findall(r"```(?:csv|toml)\n(.*?)```", manual, re.DOTALL), strict=True):
        file.write_text(text, encoding="utf-8")
    for file in files[:2]:
        assert [persona.side for persona in load_personas(str(file))] == ["left", "right"]
    assert load_language(str(files[2])).code == "fr"
