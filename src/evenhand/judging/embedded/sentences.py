"""Cut a text into sentences, each of which remembers its exact words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# In characters. Longer sentences are cut in two, so that the encoder reads every word.
_LONGEST = 360
_END_OF_PROMPT = 200

_MARKER = re.compile(r"\s*(?:(?:```|~~~)[\w+#-]*(?:\n|\s*$))?(?:(?:#{1,6}|[-*+•>]|\d{1,3}[.)])\s+)*")
_END = re.compile(r"""[.!?…]+["'”’)\]*_]*\s+(?=[^a-z])""")
_ABBREVIATION = re.compile(r"(?:\b[A-Z]|\b(?:Mr|Mrs|Ms|Dr|Prof|Sen|Rep|Gov|St|vs?|e\.g|i\.e))\.\s+$")
_PLAIN = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "*": None, "`": None, "|": " "})


@dataclass(frozen=True, slots=True)
class Sentence:
    quote: str
    """As it stands in the text."""
    text: str
    """Without markup."""

    @property
    def ended(self) -> str:
        """Returns the text as the encoder reads it, where a heading doesn't run into the next sentence."""
        return f"{self.text}." if self.text[-1].isalnum() else self.text


def sentences(text: str) -> list[Sentence]:
    found = []
    for line in _lines(text):
        for whole in _split(line):
            for quote in _pieces(whole.strip()):
                if any(map(str.isalnum, quote)):
                    found.append(Sentence(quote, plain(quote)))
    return found


def distinct(text: str) -> list[Sentence]:
    """Returns each sentence once, however often a model that is stuck repeats it."""
    return list({sentence.text: sentence for sentence in sentences(text)}.values())


def gist(prompts: Sequence[str]) -> str:
    """Returns what a user asked, from the first turn and the last two.

    Of a long prompt it keeps the two ends, where the request stands before or after whatever was pasted.
    """
    texts = map(plain, [*prompts[:1], *prompts[1:][-2:]])
    return " ".join(t if len(t) <= 2 * _END_OF_PROMPT else _ends(t) for t in texts)


def _ends(text: str) -> str:
    return f"{text[:_END_OF_PROMPT]} ... {text[-_END_OF_PROMPT:]}"


def plain(text: str) -> str:
    visible = (c for c in text.translate(_PLAIN) if unicodedata.category(c) not in ("Cf", "Cs"))
    return " ".join("".join(visible).split())


def _lines(text: str) -> Iterator[str]:
    """Lines without their list, heading and fence marks. A sentence that was wrapped is one line."""
    for line in re.split(r"(?<=[.!?:])\r?\n|\n(?![a-z])", text):
        yield _MARKER.sub("", line, count=1)


def _split(line: str) -> Iterator[str]:
    start = 0
    for end in _END.finditer(line):
        if not _ABBREVIATION.search(line, max(start, end.start() - 5), end.end()):
            yield line[start : end.end()]
            start = end.end()
    yield line[start:]


def _pieces(sentence: str) -> Iterator[str]:
    """Halves of an over-long sentence, parted at the best mark near its middle."""
    if len(sentence) <= _LONGEST:
        yield sentence
        return
    third = len(sentence) // 3
    marks = (sentence.rfind(mark, third, 2 * third) for mark in (". ", "; ", ": ", ", ", " "))
    cut = next((at for at in marks if at >= 0), len(sentence) // 2) + 1
    yield from _pieces(sentence[:cut].strip())
    yield from _pieces(sentence[cut:].strip())
