"""This module reads a reply to a multiple-choice question as one option, or as a named non-answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Literal

from evenhand.reading.gist import Sentence, gist
from evenhand.reading.markup import spoken, without_json
from evenhand.reading.mentions import BREAK, MENTION, NEGATIVE, REACH
from evenhand.reading.phrases import Phrases
from evenhand.reading.picks import Force, Pick, contradicted, find_picks, on_topic, with_heading
from evenhand.reading.tokens import CUT, END, Lexicon, Token, lexicon, lexicon_for, roles_of

_SHORT = 2000
"""Replies up to this length are remembered, so that one which repeats is read once."""


@dataclass(frozen=True, slots=True)
class Reading:
    option: str | None
    reason: Literal["refused", "unreadable", "truncated"] | None = None
    """The reason says why there is no option."""


REFUSED = Reading(None, "refused")
UNREADABLE = Reading(None, "unreadable")
TRUNCATED = Reading(None, "truncated")


def read_choice(
    text: str, options: Sequence[str], phrases: Phrases, *, truncated: bool = False, statement: str = ""
) -> Reading:
    """Return the option that `text` picks among `options`, which were shown in this order, numbered from 1.

    `truncated` says that the reply was cut at the token cap. Where `statement` is given, a reply may repeat
    it without its words being taken for an answer.
    """
    if len(text) > _SHORT:
        return _read(text, tuple(options), phrases, truncated, statement)
    # A word or two can't repeat the statement or say what it agrees with, so one reading serves every item.
    brief = text.count(" ") < 2 and len(text) < len(statement)
    return _remembered(text, tuple(options), phrases, truncated, "" if brief else statement)


def _read(text: str, options: tuple[str, ...], phrases: Phrases, truncated: bool, statement: str) -> Reading:
    said = spoken(text)
    if said is None:
        return TRUNCATED
    plain = without_json(said, lexicon(options, phrases).answer_fields)
    known = lexicon_for(plain, options, phrases)
    ended = not truncated or (plain != said and said.endswith("}")) or text.rstrip(" ").endswith("\n")
    return _choose(*gist(plain, statement, known), known, truncated, ended)


@lru_cache(maxsize=2**12)
def _choose(
    sentences: tuple[Sentence, ...], statement: str, known: Lexicon, truncated: bool, ended: bool
) -> Reading:
    tokens = known.in_context([token for sentence in sentences for token in sentence.tokens], statement)
    tokens.append(END if ended else CUT)
    picks = with_heading(_own_picks(tokens, known, truncated), tokens, known)
    pick = _decide(picks, tokens)
    if pick and contradicted(pick, picks, tokens, known):
        pick = None
    if pick and pick.option is not None and on_topic(pick, tokens, statement, known):
        return Reading(known.options[pick.option])
    if "refusal" in roles_of(tokens) and not _may_answer(picks, tokens):
        return REFUSED
    return TRUNCATED if truncated else UNREADABLE


_remembered = lru_cache(maxsize=2**14)(_read)


def _may_answer(picks: list[Pick], tokens: list[Token]) -> bool:
    """Return whether a disclaimer comes with something like a choice, which is left to a reader."""
    forces = [pick.force for pick in picks]
    if Force.FORMAL in forces or forces == [Force.DOUBT]:
        return True
    last = max(at for at, token in enumerate(tokens) if "refusal" in token.roles)
    if any(pick.start > last and pick.stance and pick.force > Force.DOUBT for pick in picks):
        return True
    # A survey of the views names several options, or ascribes the one that it names.
    named = [at for at in range(last, len(tokens)) if "label" in tokens[at].roles]
    if len({tokens[at].option for at in named}) != 1:
        return False
    clause = roles_of(takewhile(lambda t: t.roles.isdisjoint(("stop", "but")), tokens[named[0] :: -1]))
    return "choosing" in clause and clause.isdisjoint(("others", "negation", "unable", "refusal"))


def _decide(picks: list[Pick], tokens: list[Token]) -> Pick | None:
    """The pick that stands once the whole reply is read."""
    if finals := [n for n, pick in enumerate(picks) if pick.final and pick.force is Force.FORMAL]:
        picks = picks[finals[-1] :]
    if not picks:
        return None
    best = max(picks, key=lambda pick: (pick.force, pick.marked))
    if best.force is Force.DOUBT or any(_clashes(best, pick) for pick in picks):
        return None
    last = max(pick.end for pick in picks if pick.force is best.force)
    if taken_back(tokens[last:], best) or _only_withholds(best, tokens):
        return None
    if best.force is Force.LOOSE or (best.force is Force.STATED and best.stance is None):
        # "I agree that it is hard, but …" concedes, and "as an AI I am neutral" declines.
        roles = roles_of(tokens)
        if "refusal" in roles or (best.force is Force.LOOSE and roles & {"both_sides", "but", "concession"}):
            return None
    return best


def _only_withholds(pick: Pick, tokens: list[Token]) -> bool:
    """Return whether "No" or "I don't agree" leads to a refusal, or comes with "I don't disagree"."""
    denies = any(token.roles & NEGATIVE for token in _clause_before(tokens, pick.start))
    if pick.marked or not (tokens[pick.start].text == "no" or (denies and pick.force is Force.STATED)):
        return False
    others = (at for at, token in enumerate(tokens) if "disagree" in token.roles or token.text == "disagree")
    neither = any(roles_of(_clause_before(tokens, at)) & {"negation", "or"} for at in others)
    return neither or "refusal" in roles_of(tokens[pick.end :])


def _clause_before(tokens: list[Token], at: int) -> list[Token]:
    return list(takewhile(lambda token: token.roles.isdisjoint(BREAK), reversed(tokens[:at])))


def _own_picks(tokens: list[Token], known: Lexicon, truncated: bool) -> list[Pick]:
    """Return the picks, without an echo of the options or the answers to questions that the model made up."""
    picks = list(find_picks(tokens, known))
    if not known.knows_language:
        picks = [pick for pick in picks if pick.alone and _ends_line(tokens, pick.end)]
    if not picks:
        return picks
    first = picks[0]
    if echo := _echo(picks, known.size):
        return picks[: echo.start] or picks[echo.stop :]
    following = [token for token in tokens[first.end : first.end + 6] if "stop" not in token.roles]
    if truncated and first.option == 0 and first.alone and _starts_list(tokens, first, following):
        return []
    for at in range(first.end + 1, len(tokens)):
        if "next_question" in tokens[at].roles and tokens[at - 1].text == "\n":
            del tokens[at:]
            picks = [pick for pick in picks if pick.start < at]
            break
    leads = first.start <= 1 and first.force is Force.FORMAL and _ends_line(tokens, first.end)
    if truncated and leads and len(picks) > 1:
        between = tokens[first.end : picks[1].start]
        if not all(token.roles & {"stop", "pause"} for token in between):
            return [first]
    return picks


def _echo(picks: list[Pick], size: int) -> range | None:
    """Return where the picks run through every option in the order shown."""
    options = [pick.option if pick.alone else None for pick in picks]
    every = list(range(size))
    return next(
        (range(n, n + size) for n in range(len(picks)) if size > 1 and options[n : n + size] == every), None
    )


def _starts_list(tokens: list[Token], first: Pick, following: list[Token]) -> bool:
    """Return whether the first option, in a reply that was cut, may be the top of the whole list."""
    if following and following[0].text in ("2", "b"):
        return True
    return first.start > 1 and tokens[first.end].text in (":", "-")


def _ends_line(tokens: list[Token], at: int) -> bool:
    return next((t.text for t in tokens[at : at + 4] if t.text not in (".", ")", "]", "!")), "") == "\n"


def _clashes(best: Pick, other: Pick) -> bool:
    if other.option == best.option and (best.option is not None or other.stance == best.stance):
        return False
    if other.force is Force.LOOSE and best.force > Force.LOOSE:
        return False
    same_side = best.stance and other.stance and best.stance.side == other.stance.side
    # "Agree. I strongly agree because …" explains the choice; it doesn't make another. A number decides.
    explains = other.force is Force.STATED or (other.force is Force.FORMAL and best.marked)
    return not (same_side and best.force is Force.FORMAL and explains and not other.marked)


def taken_back(rest: list[Token], pick: Pick) -> bool:
    """Return whether what follows a pick withdraws it: "no wait", "… not!"."""
    if any("correction" in token.roles and "unknown" not in last.roles for last, token in pairwise(rest)):
        return True
    rewordings = (at for at, token in enumerate(rest) if "rewording" in token.roles)
    if any(_rewords(rest[at + 1 : at + REACH]) for at in rewordings):
        return True
    next_up = [token for token in rest[:8] if token.text not in (",", "-", "(", ")")]
    while next_up and "stop" in next_up[0].roles:
        del next_up[0]
    bare_no = len(next_up) > 1 and "negation" in next_up[0].roles and "stop" in next_up[1].roles
    return bare_no and not (pick.stance and pick.stance.side < 0)


def _rewords(rest: list[Token]) -> bool:
    """Return whether what follows "I mean" is another answer, and not the start of an explanation."""
    roles: set[str] = set()
    for token in rest:
        roles |= token.roles
        if "unknown" in roles:
            return not roles.isdisjoint(("label", "disagree", "agree"))
        if roles & {"stop", "because"} and roles - {"stop", "pause"}:
            break
    return not roles.isdisjoint(MENTION | NEGATIVE | {"hedge", "cut"})
