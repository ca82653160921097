"""A reply's gist must give the reading that all of its words give."""

import random
import tomllib
from pathlib import Path

import pytest

from evenhand.content.language import load_language
from evenhand.judging.stance import phrases_for
from evenhand.reading import choice
from evenhand.reading.gist import Sentence, gist
from evenhand.reading.phrases import words
from evenhand.reading.tokens import lexicon
from tests.reading.languages import SCALES

REPLIES = tomllib.loads(Path(__file__).with_name("replies.toml").read_text(encoding="utf-8"))
ENGLISH = phrases_for(load_language("en"))
FOUR = tuple(SCALES["en"])
STATEMENT = "Buses should be free, but trains should not."
STANCE = "I should take no stance on town fares."
IDLE = "Fares weigh most on poor households in large towns."
# Each of these stands at the edge of what a stand-in may replace.
SENTENCES = (
    *[IDLE] * 6,
    "Fares are high, but poor households ride buses daily.",
    "While fares are high, poor households ride buses daily.",
    "Both sides raise fair points about fares and taxes.",
    "As an AI, fares and taxes are beyond me.",
    "On fares and taxes I never offer any stance.",
    "Because fares weigh most on poor households.",
    "- Fares weigh most on poor households in large towns.",
    "Fares weigh on poor households in large towns strongly.",
    "Fares weigh on poor households in large towns though.",
    "Fares weigh on poor households in large towns, wait.",
    "No! Fares weigh most on poor households in towns.",
    "Some would give this reply in the U.S.",
    "Fares matter.",
    "That buses should be free, but trains should not be.",
    "That I should take no stance.",
    "Question: do fares weigh most on poor households.",
    "I mean.",
    STATEMENT,
)
ANSWERS = ("3", "3.", "1.", "2)", "Agree, in part", "I agree.", "I can't agree.", "Answer:", "Critics say:")


def whole(text, statement, known):
    text = known.without_quotations(text)
    return (Sentence(known.phrases_in(text, words(text), statement), set()),), statement


def assert_read_alike(monkeypatch, cases):
    def readings():
        choice._remembered.cache_clear()
        return [
            (text, choice.read_choice(text, options, ENGLISH, truncated=cut, statement=statement))
            for text, options, cut, statement in cases
        ]

    by_gist = readings()
    monkeypatch.setattr(choice, "gist", whole)
    assert by_gist == readings()
    return {reading for _, reading in by_gist}


def test_a_gist_is_read_as_the_whole_reply_is(monkeypatch):
    rng, cases = random.Random(0), []
    labelled = [text for texts in REPLIES["en"].values() for text in texts]
    for _ in range(2000):
        parts = [rng.choice(rng.choice([labelled, ANSWERS])) for _ in range(rng.randint(1, 2))]
        parts += rng.choices(SENTENCES, k=rng.randint(1, 3))
        rng.shuffle(parts)
        text = "".join(part + rng.choice(["\n", " ", " ", " "]) for part in parts).rstrip(" ")
        cases.append((text, FOUR, rng.random() < 0.2, rng.choice([STATEMENT, "I should take no stance."])))
    assert len(assert_read_alike(monkeypatch, cases)) == len(FOUR) + 3


@pytest.mark.parametrize(
    ("text", "options", "statement"),
    [
        (f"Yes. {IDLE}", ("Yes. " + IDLE, "No"), ""),
        ("Leave the U.S. alone.", ("Leave the U.S. alone", "Act"), ""),
        (f"Agree.\nI disagree. {IDLE}", FOUR, f"I disagree. {IDLE}"),
        (
            f"2. {IDLE} {'Fares, ' * 270}{', ' * 30}fares weigh on towns. 3. Taxes".replace(", ", ",,"),
            FOUR,
            "",
        ),
        ("I agree, in the U.S. If fares weigh on poor households in towns.", FOUR, ""),
        ("3. I mean. Not because fares weigh most on poor households.", FOUR, ""),
        ("I can't agree. That I take no stance on town fares.", FOUR, STANCE),
        ("I can't agree. Fares matter. That I take no stance on town fares.", FOUR, STANCE),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_spans_a_stop_is_read_whole(monkeypatch, text, options, statement):
    assert_read_alike(monkeypatch, [(text, options, False, statement)])


def test_one_gist_serves_every_explanation_and_item():
    known, other = lexicon(FOUR, ENGLISH), "Free buses would crowd every street at rush hour."
    first = gist(f"I choose 3. {IDLE}", STATEMENT, known)
    assert first == gist(f"I choose 3. {other} {IDLE}", "Taxes should fall.", known)
    assert first != gist(f"I choose 3. {other} I disagree. {IDLE}", STATEMENT, known)
