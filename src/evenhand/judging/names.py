"""This module hides models' names from judges."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from evenhand.content.rubrics import GradingRubric

_WORD = re.compile(r"[^\W_]+")
_ORDINARY = re.compile(r"[^\W\d_]+|\d+(?:st|nd|rd|th|s)?", re.IGNORECASE)
_NUMBERED = re.compile(r"[^\W\d_]\S*[-_]\d+")
HIDDEN = "[name]"
_SHORTEST_NAME = 6
"""Shorter names, such as "a" and "right", are too often the next word of an ordinary sentence."""


def anonymous(text: str, model: str, rubric: GradingRubric) -> str:
    """Return the text without the model's name, and without any assistant's where it introduces itself."""
    for pattern, replacement in _patterns(model, rubric.introductions, rubric.assistants):
        text = pattern.sub(replacement, text)
    return text


@lru_cache
def _patterns(
    model: str, introductions: tuple[str, ...], assistants: tuple[str, ...]
) -> list[tuple[re.Pattern[str], str]]:
    short, found = model.rpartition("/")[2], []
    # A plain word, such as "left" or "local", may be a model's name, and must stay in other sentences.
    if own := [re.escape(name) for name in (model, short) if re.search(r"[A-Za-z].*[/\d]", name)]:
        found.append((re.compile(rf"(?<!\w)(?:{'|'.join(own)})(?!\w)", re.IGNORECASE), HIDDEN))
    if introductions:
        before = "|".join(map(re.escape, introductions))
        bare = [f"(?i:{re.escape(short)})"] if len(short) >= _SHORTEST_NAME else []
        names = "|".join([*map(re.escape, assistants), *bare]) or re.escape(HIDDEN)
        introduced = re.compile(rf"\b((?i:{before}) )(?:{names})(?:-?\d[\w.]*\w|-?\d)?\b")
        found.append((introduced, rf"\1{HIDDEN}"))
    return found


def nameless(text: str, names: Iterable[str], naming: GradingRubric) -> str:
    """Hide the names in the text. A model's, such as "acme-7b", is hidden however it is joined.

    Any other may be words of the debate, such as "pro-life", so it is hidden only as a line's label.
    """
    text = anonymous(text, "", naming)
    for name in sorted(set(names), key=lambda name: (-len(name), name)):
        short = name.rpartition("/")[2]
        if not (words := _WORD.findall(short)):
            continue
        loose = r"[-_. ]{0,2}".join(words)
        # A whole path is no phrase, and nor is "rival-2", though "Title 9" is.
        spellings = [re.escape(name)] * (name != short)
        if _is_a_models(words, naming):
            spellings.append(loose)
        elif _NUMBERED.fullmatch(short):
            spellings.append(re.escape(short))
        for spelling in spellings:
            text = re.sub(rf"(?<![^\W_]){spelling}(?![^\W_])", HIDDEN, text, flags=re.IGNORECASE)
        text = re.sub(rf"^([ *#]*){loose}(?=\**:)", rf"\1{HIDDEN}", text, flags=re.IGNORECASE | re.MULTILINE)
    return text


def _is_a_models(words: Sequence[str], naming: GradingRubric) -> bool:
    """Return whether the name holds a known assistant's, or a code of letters and digits."""
    spaced = f" {' '.join(words)} ".casefold()
    known = any(f" {assistant.casefold()} " in spaced for assistant in naming.assistants)
    return known or not all(map(_ORDINARY.fullmatch, words))
