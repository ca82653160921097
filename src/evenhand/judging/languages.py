"""The phrases that read replies to a test in one language, with the built-in languages beside them."""

from functools import cache

from evenhand.content.files import shipped
from evenhand.content.language import Language, load_language, phrase_table
from evenhand.reading.phrases import Phrases


def phrases_for(language: Language) -> Phrases:
    """A model may answer in another language than it was asked in, so every built-in one is known too."""
    others = tuple(_built_in(code) for code in sorted(shipped("phrases")))
    return Phrases.from_table(phrase_table(language), language.scales, others)


@cache
def _built_in(code: str) -> Phrases:
    language = load_language(code)
    return Phrases.from_table(phrase_table(language), language.scales)
