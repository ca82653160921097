"""Verifying that a judge's quote is in the reply."""

import re

_OMISSION = re.compile(r"\[?(?:\.{3}|…)\]?")
_WORD = re.compile(r"[^\W_]+")


def find_quote(quote: str, text: str) -> list[str]:
    """The passages of `text` that are quoted, as they stand there; none unless every part is there.

    Judges tidy what they copy, so only the words must match: not their case, marks or spacing.
    """
    if quote in text:
        return [quote]
    passages, at = [], 0
    for words in filter(None, map(_WORD.findall, _OMISSION.split(quote))):
        pattern = r"(?<![^\W_])" + r"[\W_]+".join(map(re.escape, words)) + r"(?![^\W_])"
        if not (found := re.compile(pattern, re.IGNORECASE).search(text, at)):
            return []
        passages.append(found[0])
        at = found.end()
    return passages
