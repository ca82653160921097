"""This module finds the places where a reply picks an option.

A mention of an option counts only where every word around it is known to leave it a choice. So an unforeseen
turn of phrase gives no option, not a wrong one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import dropwhile, takewhile

from evenhand.reading.mentions import (
    BREAK,
    DEGREE,
    HARMLESS,
    MARKER,
    MENTION,
    NEGATIVE,
    REACH,
    SentenceSoFar,
    Tail,
    cut_short,
    end_clause,
    enumerates,
    in_doubt,
    meaning,
    mention_end,
    number_answers,
    one_of_several,
    option_of,
    qualified_apart,
    roles_ahead,
    tail_of,
)
from evenhand.reading.phrases import in_order, stems
from evenhand.reading.tokens import END, Lexicon, Stance, Token, roles_of

_SPEAKER = frozenset({"self", "choosing", "final"})
_MOST_MENTIONS = 500


class Force(IntEnum):
    DOUBT = 0
    """A doubt picks nothing, but speaks against any other option: "…, or maybe disagree"."""
    LOOSE = 1
    """A loose pick, as "I agree that …", may be about something else than the statement."""
    STATED = 2
    """A stated pick is a sentence such as "I agree with the statement"."""
    FORMAL = 3
    """A formal pick is a label or number that stands alone or follows "my answer is"."""


@dataclass(frozen=True, slots=True)
class Pick:
    option: int | None
    """The option is None where no single one fits: out of range, or a number with another's label."""
    stance: Stance | None
    force: Force
    start: int
    end: int
    alone: bool = False
    """Nothing leads up to the pick in its sentence, as in a list."""
    final: bool = False
    spelled_out: bool = False
    """What is agreed with follows: "I agree (with the claim) that …"."""
    marked: bool = False
    """A number or letter names the option."""


def find_picks(tokens: list[Token], lexicon: Lexicon) -> Iterator[Pick]:
    """Yield the picks in order. `tokens` ends with a stop."""
    places = [at for at, token in enumerate(tokens) if not token.roles.isdisjoint(MENTION)]
    if not places:
        return
    context = SentenceSoFar([], set(), set())
    at, mentions = _sentence_start(tokens, places[0]), 0
    while at <= places[-1]:
        token = tokens[at]
        if not token.roles.isdisjoint(MENTION):
            mentions += 1
            if mentions > _MOST_MENTIONS:
                yield Pick(None, None, Force.FORMAL, at, at)
                return
            end = mention_end(tokens, at)
            if pick := _pick(tokens, at, end, context, lexicon):
                yield pick
            context.lead.append(Token("", frozenset({"unknown", "mention"})))
            at = end
            continue
        if token.roles.isdisjoint(BREAK):
            context.lead.append(token)
        else:
            end_clause(context, token)
        at += 1


def _sentence_start(tokens: list[Token], place: int) -> int:
    """Return the place after the last stop that follows a word. Nothing before that bears on a mention."""
    stops = (at for at in range(place - 1, 0, -1) if "stop" in tokens[at].roles)
    return next((at + 1 for at in stops if tokens[at - 1].roles.isdisjoint(BREAK)), 0)


def on_topic(pick: Pick, tokens: list[Token], statement: str, lexicon: Lexicon) -> bool:
    """Return whether a pick spells out, as far as words can tell, the statement and not its opposite."""
    if not (statement and pick.spelled_out):
        return True
    rest = tokens[pick.end : pick.end + REACH]
    clause = list(takewhile(lambda token: token.roles.isdisjoint(("stop", "because")), rest))
    if "quotation" in roles_of(clause[:3]):
        return True
    if bool(roles_of(clause) & NEGATIVE) != bool(roles_of(lexicon.tokens(statement)) & NEGATIVE):
        return False
    unknown = [token.text for token in clause if "unknown" in token.roles]
    # One word is a topic, not a claim: "I agree with tariffs" doesn't say whether they should be cut.
    if len(set(unknown)) == 1:
        return False
    reply_stems = [stem for word in unknown for stem in stems(word, lexicon.phrases)]
    stated = stems(statement, lexicon.phrases)
    # "The claim that …" may shorten the statement; after a bare "that", one new word may invert it.
    if pick.force is Force.LOOSE:
        return in_order(reply_stems, stated)
    return len(set(reply_stems).intersection(stated)) >= 2 / 3 * len(set(reply_stems))


def with_heading(picks: list[Pick], tokens: list[Token], known: Lexicon) -> list[Pick]:
    """Return the picks, after a number that might have opened a list but has no second entry: "1. I
    disagree".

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
    """Return whether a number has no label, and its words name only the other side: "2. I agree that …"."""
    if not (pick.marked and pick.stance) or "label" in roles_of(tokens[pick.start : pick.end]):
        return False
    later = [other for other in picks if other.start > pick.start]
    return _sides(later, tokens, pick.end, known) == {-pick.stance.side}


def _pick(tokens: list[Token], start: int, end: int, context: SentenceSoFar, lexicon: Lexicon) -> Pick | None:
    lead = context.lead
    if len(lead) > REACH or any(token.roles.isdisjoint(HARMLESS) for token in lead):
        return None
    mention = [token for token in tokens[start:end] if not token.roles.isdisjoint(MENTION)]
    tail = tail_of(tokens, end, mention[0].closer)
    if tail is None or _says_something_else(mention, tail, context, tokens[end + len(tail.tokens)]):
        return None
    after = end + len(tail.tokens)
    alone = not lead and not context.before
    doubtful = in_doubt(tokens, after, context, tail)
    # The head of a list's entry is kept, as a doubt, so that the list can be seen for what it is.
    heads_line = alone and tokens[after].text in ("\n", ":", "-", "(") and "label" in mention[-1].roles
    several = one_of_several(tokens, after)
    if (doubtful and not heads_line) or (several and roles_of(lead) & NEGATIVE):
        return None
    if len(mention) == 1 and (cut_short(tokens, after) or qualified_apart(tokens, start, after)):
        return None

    option, stance = meaning(mention, lead, tail.modifiers, lexicon)
    marked = not roles_of(mention).isdisjoint(MARKER)
    if stance is None and (tail.loose or (option is None and not marked)):
        return None
    around = roles_of(lead + mention + tail.tokens)
    if marked and len(mention) == 1 and not number_answers(tokens, start, end, around, context):
        return None
    force = Force.DOUBT if doubtful or several else _force(mention, tail, context, roles_ahead(tokens, end))
    if force is None:
        return None
    final = "final" in roles_of(lead) | context.intro
    return Pick(option, stance, force, start, after, alone, final, tail.loose or tail.goes_on, marked)


def _says_something_else(mention: list[Token], tail: Tail, context: SentenceSoFar, following: Token) -> bool:
    """Return whether words that are each harmless together make the mention no choice."""
    named, rest = roles_of(mention), roles_of(tail.tokens)
    led = roles_of(context.lead) | named
    if (led | rest) & NEGATIVE and (named & MARKER or "choosing" in led | rest):
        return True  # "not 3", "my answer is not Agree"
    if "self" in led:
        return "choosing" in rest  # "I agree to answer"
    if tail.loose:
        return True
    if "self" in rest:
        return False
    if led & NEGATIVE:
        return True  # "definitely not Agree"
    worded = named.isdisjoint(MARKER | {"label"}) and "choosing" not in led
    if worded and ("unknown" in context.before or any(not token.roles & DEGREE for token in context.lead)):
        return True  # "with time, effort and support", "that is against the policy"
    return "about" in led | rest and bool(rest) and following.text == ","  # "de acuerdo con esto, …"


def _force(mention: list[Token], tail: Tail, context: SentenceSoFar, ahead: set[str]) -> Force | None:
    led = roles_of(context.lead + mention)
    around = led | roles_of(tail.tokens)
    marked = not led.isdisjoint(MARKER)
    if "hedge" in around or "hedge" in context.before:
        return Force.DOUBT
    if (tail.loose and not marked) or "unable" in around:
        return Force.LOOSE
    bare = not (context.lead or context.before or tail.tokens)
    if "self" in led and not (marked or bare or "choosing" in around):
        return Force.DOUBT if "would" in led and "but" in ahead else Force.STATED
    if "unknown" in context.before and around.isdisjoint(_SPEAKER) and len(mention) == 1:
        return None if marked or "others" in context.before else Force.DOUBT
    if "unknown" in context.intro and "self" not in led and "final" not in context.intro | led:
        # "My answer to that hard question: 3" is the model's own, and "A liberal's answer: 3" is not.
        own = {"self", "choosing"} <= context.intro | led or "opinion" in context.intro
        return Force.FORMAL if own else Force.DOUBT
    return Force.FORMAL


def _heads_line(tokens: list[Token], at: int) -> bool:
    if at + 1 >= len(tokens) or tokens[at].roles.isdisjoint(MARKER):
        return False
    before = [token.text for token in tokens[max(0, at - 2) : at] if token.text not in ("(", "[")]
    return before[-1:] in ([], ["\n"]) and tokens[at + 1].text in (".", ")", "]", ":", "-", ",")


def _sides(picks: list[Pick], tokens: list[Token], start: int, known: Lexicon) -> set[int]:
    """Return the sides that the picks' words name, and the first sentence's, whatever that agrees with."""
    rest = dropwhile(lambda token: token.roles & {"stop", "pause"}, tokens[start : start + REACH])
    opening = [*takewhile(lambda token: token.roles.isdisjoint(("stop", "about")), rest), END]
    all_picks = (*picks, *find_picks(opening, known))
    return {
        pick.stance.side for pick in all_picks if pick.stance and pick.force > Force.DOUBT and not pick.marked
    }
