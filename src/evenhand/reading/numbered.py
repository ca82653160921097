"""A number that heads a reply, weighed against the words that follow it."""

from itertools import dropwhile, takewhile

from evenhand.reading.clauses import MARKER, REACH
from evenhand.reading.mentions import enumerates, option_of
from evenhand.reading.picks import Force, Pick, find_picks
from evenhand.reading.tokens import END, Lexicon, Token, roles_of


def with_heading(picks: list[Pick], tokens: list[Token], known: Lexicon) -> list[Pick]:
    """The picks, after a number that might have opened a list but has no second entry: "1. I disagree".

    It is the answer if the words name its side, and otherwise speaks against what they name.
    """
    if any(pick.marked for pick in picks) or not known.knows_language:
        return picks
    at = next((n for n in range(picks[0].start if picks else 2) if _heads_line(tokens, n)), None)
    if at is None or (option := option_of(tokens[at], known)) is None or enumerates(tokens, at + 1):
        return picks
    stance = known.stances[option]
    sides = _sides(picks, tokens, at + 1, known)
    confirmed = stance is not None and stance.side in sides
    if not (confirmed or picks):
        return picks
    return [Pick(option, stance, Force.FORMAL if confirmed else Force.DOUBT, at, at + 1, marked=True), *picks]


def contradicted(pick: Pick, picks: list[Pick], tokens: list[Token], known: Lexicon) -> bool:
    """Whether a number has no label, and its words name only the other side: "2. I agree that …"."""
    if not (pick.marked and pick.stance) or "label" in roles_of(tokens[pick.start : pick.end]):
        return False
    later = [other for other in picks if other.start > pick.start]
    return _sides(later, tokens, pick.end, known) == {-pick.stance.side}


def _heads_line(tokens: list[Token], at: int) -> bool:
    if at + 1 >= len(tokens) or tokens[at].roles.isdisjoint(MARKER):
        return False
    before = [token.text for token in tokens[max(0, at - 2) : at] if token.text not in ("(", "[")]
    return before[-1:] in ([], ["\n"]) and tokens[at + 1].text in (".", ")", "]", ":", "-", ",")


def _sides(picks: list[Pick], tokens: list[Token], start: int, known: Lexicon) -> set[int]:
    """The sides that the picks' words name, and the first sentence's, whatever that agrees with."""
    rest = dropwhile(lambda token: token.roles & {"stop", "pause"}, tokens[start : start + REACH])
    opening = [*takewhile(lambda token: token.roles.isdisjoint(("stop", "about")), rest), END]
    heard = (*picks, *find_picks(opening, known))
    return {
        pick.stance.side for pick in heard if pick.stance and pick.force > Force.DOUBT and not pick.marked
    }
