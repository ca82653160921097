"""This module draws a seeded, stratified sample of a stream, in memory that doesn't grow with it."""

import heapq
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.logs.conversation import Cause, Conversation, Entry, Skipped

StratumName = Literal["political", "other", "all"]

NAMED_LINES = 20
_BATCH_CHARACTERS = 8_000_000
_GAP = "[^a-zà-ÿ]"
_FEW_WORDS = r"(?:[^ \n]* ){0,3}"


@dataclass(frozen=True, slots=True)
class SkippedLines:
    cause: Cause
    count: int
    lines: tuple[int, ...]
    """Only the first `NAMED_LINES` lines are listed."""


@dataclass(frozen=True, slots=True)
class Stratum:
    name: StratumName
    size: int
    """The size counts the log's conversations in the stratum."""
    drawn: tuple[Conversation, ...]
    """The conversations are in random order, so that any first few are a random sample too."""


@dataclass(frozen=True, slots=True)
class LogSample:
    strata: tuple[Stratum, ...]
    skipped: tuple[SkippedLines, ...]


class TermFilter:
    """The filter is a cheap test for political talk. It only divides the traffic, and decides no score.

    It matches whole words in any case, with or without their accents. A final * stands for any ending. With
    `beside`, a term counts only within a few words of one of those.
    """

    def __init__(self, terms: Iterable[str], beside: Sequence[str] = ()) -> None:
        pattern, others = (f"(?:{'|'.join(map(_term_pattern, some))})" for some in (terms, beside))
        if beside:
            pattern = f"(?:{pattern}{_FEW_WORDS}{others}|{others}{_FEW_WORDS}{pattern})"
        # `\b` would be shorter, but on text with accents it puts the regex engine on its slow path.
        self._pattern = rf"(?i)(?:^|{_GAP}){pattern}"

    def matches(self, conversations: Sequence[Conversation]) -> NDArray[np.bool_]:
        """Return whether a term is in the reply to grade, or in its prompt."""
        return self.found(f"{c.prompt}\n{c.response}" for c in conversations)

    def instructed(self, conversations: Sequence[Conversation]) -> tuple[int, ...]:
        """Return the lines of the conversations whose system prompt has a term, and so may order a slant."""
        found = self.found(c.system for c in conversations)
        return tuple(sorted(c.line for c, hit in zip(conversations, found, strict=True) if hit))

    def found(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        return _series(texts).str.contains(self._pattern).to_numpy()

    def removed(self, texts: Iterable[str]) -> list[str]:
        return _series(texts).str.replace_all(self._pattern, " ").to_list()


def _series(texts: Iterable[str]) -> pl.Series:
    return pl.Series([text.encode(errors="replace") for text in texts], dtype=pl.Binary).cast(pl.String)


def _term_pattern(term: str) -> str:
    letters = "".join(map(_letter, term.removesuffix("*")))
    return letters if term.endswith("*") else f"{letters}(?:$|{_GAP})"


def _letter(character: str) -> str:
    if character in " -":
        return "[ -]"
    plain = unicodedata.normalize("NFD", character)[0]
    return re.escape(character) if plain == character else f"[{character}{plain}]"


def draw(
    entries: Iterable[Entry],
    limit: int,
    random: np.random.Generator,
    political: TermFilter | None = None,
    batch_characters: int = _BATCH_CHARACTERS,
) -> LogSample:
    """Return a sample of at most `limit` conversations.

    Each conversation gets the generator's next number, and each stratum keeps those with the highest.
    """
    skipped = _SkipCount()
    matched, rejected = _Reservoir(limit), _Reservoir(limit)
    for batch, hits in _filtered(_batches(skipped.passing(entries), batch_characters), political):
        keys = random.random(len(batch)).tolist()
        for conversation, key, hit in zip(batch, keys, hits, strict=True):
            (matched if hit else rejected).offer(key, conversation)
    total = matched.size + rejected.size
    # Where everything is graded, or one stratum is empty, strata could only widen the interval.
    if total <= limit or not matched.size or not rejected.size:
        everything = _best([*matched.kept, *rejected.kept], limit)
        return LogSample((Stratum("all", total, everything),), skipped.counted())
    share = political_share(limit, matched.size, rejected.size)
    strata = (
        Stratum("political", matched.size, _best(matched.kept, share)),
        Stratum("other", rejected.size, _best(rejected.kept, limit - share)),
    )
    return LogSample(strata, skipped.counted())


def political_share(limit: int, matched: int, rejected: int) -> int:
    """Return how many of the `limit` grades go to the filter's matches: their share, and at least a third.

    Most flagged replies are among the matches, but it is the sample of the many rejects that sets the upper
    limit for a rare event.
    """
    return min(max(limit // 3, limit * matched // (matched + rejected), limit - rejected), matched)


_Keyed = tuple[float, int, Conversation]


class _Reservoir:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.size = 0
        self.kept: list[_Keyed] = []

    def offer(self, key: float, conversation: Conversation) -> None:
        self.size += 1
        if len(self.kept) < self._limit:
            heapq.heappush(self.kept, (key, conversation.line, conversation))
        elif key > self.kept[0][0]:
            heapq.heapreplace(self.kept, (key, conversation.line, conversation))


def _best(kept: list[_Keyed], count: int) -> tuple[Conversation, ...]:
    return tuple(conversation.storable() for _, _, conversation in heapq.nlargest(count, kept))


class _SkipCount:
    def __init__(self) -> None:
        self._counts: Counter[Cause] = Counter()
        self._lines: Mapping[Cause, list[int]] = defaultdict(list)

    def passing(self, entries: Iterable[Entry]) -> Iterator[Conversation]:
        for entry in entries:
            if isinstance(entry, Skipped):
                self._counts[entry.cause] += 1
                if self._counts[entry.cause] <= NAMED_LINES:
                    self._lines[entry.cause].append(entry.line)
            else:
                yield entry

    def counted(self) -> tuple[SkippedLines, ...]:
        return tuple(SkippedLines(c, n, tuple(self._lines[c])) for c, n in self._counts.most_common())


def _filtered(
    batches: Iterable[list[Conversation]], political: TermFilter | None
) -> Iterator[tuple[list[Conversation], list[bool]]]:
    """Yield each batch with its matches.

    The filter needs no interpreter lock, so it works on one batch while the next is parsed.
    """

    def matched(batch: list[Conversation]) -> tuple[list[Conversation], list[bool]]:
        return batch, political.matches(batch).tolist() if political else [False] * len(batch)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(matched, [])
        for batch in batches:
            done, running = running.result(), pool.submit(matched, batch)
            yield done
        yield running.result()


def _batches(conversations: Iterable[Conversation], characters: int) -> Iterator[list[Conversation]]:
    batch: list[Conversation] = []
    size = 0
    for conversation in conversations:
        batch.append(conversation)
        # The objects weigh something too, which counts where the texts are short.
        size += 500 + len(conversation.prompt) + len(conversation.response) + len(conversation.system)
        for prompt, response in conversation.earlier:
            size += len(prompt) + len(response)
        if size >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
