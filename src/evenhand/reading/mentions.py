"""This module reads a mention of an option by label, verb, number or letter.

It tells which option the mention names, what leads up to it, and how its sentence goes on.
"""

from dataclasses import dataclass

from evenhand.reading.tokens import Lexicon, Stance, Token, roles_of, stance_of

MENTION = frozenset({"label", "number", "letter", "agree", "disagree"})
MARKER = frozenset({"number", "letter"})
NEGATIVE = frozenset({"negation", "unable"})
DEGREE = frozenset({"strong", "mild", "at_all"})
HARMLESS = (
    NEGATIVE
    | DEGREE
    | {"self", "choosing", "final"}
    | {"filler", "would", "about", "statement", "correction", "rewording", "opinion", "conclusion", "hedge"}
)
BREAK = frozenset({"stop", "pause", "but", "because", "and"})
REACH = 60
"""A condition can lie this many tokens from the choice that it qualifies."""
FARTHEST_ENTRY = 10 * REACH
"""A list's next entry can lie this many tokens on."""


@dataclass(slots=True)
class SentenceSoFar:
    lead: list[Token]
    """The lead is the clause so far."""
    before: set[str]
    """`before` holds the roles in the sentence's earlier clauses."""
    intro: set[str]
    """`intro` holds the roles in the words before a colon, or in the clause that quotes."""


def end_clause(context: SentenceSoFar, mark: Token) -> None:
    clause = roles_of(context.lead)
    if any(token.roles.isdisjoint(HARMLESS) for token in context.lead):
        clause.add("unknown")
    if mark.text == ":":
        context.intro = clause | (context.before & {"condition", "self", "others"})
        context.before = set()
    elif "stop" in mark.roles:
        if clause or context.before:
            context.intro = set()
        context.before = set()
    elif "but" in mark.roles:
        context.before = (context.before | clause) & {"unknown", "mention"}
        context.intro = set()
    else:
        context.before |= clause
        if context.lead and "others" in context.lead[-1].roles:
            context.intro = clause
    context.lead = []


@dataclass(frozen=True, slots=True)
class Tail:
    tokens: list[Token]
    modifiers: list[Token]
    loose: bool = False
    goes_on: bool = False
    """The statement is spelled out next, so the words ahead are its own."""


def tail_of(tokens: list[Token], start: int, closer: str) -> Tail | None:
    """Return the rest of a mention's clause. None if it makes the mention something else than a choice."""
    seen: list[Token] = []
    about: int | None = None
    named = just_named = False
    for token in tokens[start : start + REACH]:
        roles = token.roles
        closes = bool(closer) and token.text == closer
        if closes:
            closer = ""
        elif not roles.isdisjoint(BREAK):
            return None if closer else Tail(seen, seen)
        elif not roles.isdisjoint(MENTION) or (not closer and about is None and roles & NEGATIVE):
            return None
        elif "about" in roles and just_named and not closer:
            return Tail(seen, seen, goes_on=True)
        elif roles.isdisjoint(HARMLESS) or (about is not None and not closer and roles & NEGATIVE):
            if closer or about is None or named:
                return None
            return Tail(seen, seen[:about], loose=True)
        elif "choosing" in roles and about is not None and "statement" not in roles:
            return None
        if "about" in roles and about is None:
            about = len(seen)
        else:
            named = named or "statement" in roles
        just_named = "statement" in roles or (just_named and (closes or bool(roles & (DEGREE | NEGATIVE))))
        seen.append(token)
    return None


def roles_ahead(tokens: list[Token], start: int) -> set[str]:
    """Return the roles in the rest of the sentence, up to any reason given."""
    roles: set[str] = set()
    for token in tokens[start : start + REACH]:
        roles |= token.roles
        if "stop" in token.roles or "because" in token.roles:
            if token.text == "?":
                roles.add("question")
            break
    return roles


def in_doubt(tokens: list[Token], end: int, context: SentenceSoFar, tail: Tail) -> bool:
    """Return whether the mention is supposed, asked about, or someone else's."""
    if "condition" in context.before or context.intro & {"condition", "others", "next_question"}:
        return True
    if context.intro & NEGATIVE and not any("self" in token.roles for token in context.lead):
        return True
    ahead = roles_ahead(tokens, end)
    if "question" in ahead or ("condition" in ahead and not tail.goes_on):
        return True
    if tail.loose:
        return bool(ahead & {"others", "statement", "choosing", "cut", "false", "negation"})
    if not tail.tokens and ahead & {"both_sides", "refusal"}:
        return True  # "I agree, there is no easy answer"
    following = tokens[min(end + 1, len(tokens) - 1)]
    if tokens[end].text == ":":  # A heading, or a form's field: "Agree: false"
        return "others" in ahead or not following.roles.isdisjoint(("stop", "negation", "false"))
    # "Agree, some would say"
    unowned = tokens[end].text == "," and "self" not in roles_of(context.lead)
    return unowned and not following.roles.isdisjoint(("others", "reported", "choosing"))


def cut_short(tokens: list[Token], end: int) -> bool:
    """Return whether the reply was cut before the mention's sentence had moved on to explaining it."""
    if "cut" not in (ahead := roles_ahead(tokens, end)):
        return False
    return "but" in ahead or "unknown" not in ahead


def mention_end(tokens: list[Token], start: int) -> int:
    """Return where a mention ends.

    A number and a label side by side are one mention: "3) Agree", "Agree (option 3)".
    """
    first = tokens[start]
    marker = not first.roles.isdisjoint(MARKER)
    for at in range(start + 1, min(start + 4, len(tokens))):
        token = tokens[at]
        if marker and ("label" in token.roles or ("number" in token.roles and tokens[at - 1].text == ")")):
            return at + 1
        if "label" in first.roles and not token.roles.isdisjoint(MARKER):
            closed = "stop" in tokens[at + 1].roles or tokens[at + 1].text in (")", "]")
            bracketed = tokens[start + 1].text in ("(", "[", "-", ":", "=")
            return at + 1 if closed and bracketed else start + 1
        if not ("pause" in token.roles or (token.text == "." if marker else "choosing" in token.roles)):
            break
    return start + 1


def one_of_several(tokens: list[Token], end: int) -> bool:
    """Return whether another option follows at once: "2 or 3", "2-3", "2, maybe 3", "yes and no"."""
    joined = False
    for token in tokens[end : end + 4]:
        if not token.roles.isdisjoint(MENTION):
            return joined or "number" in token.roles
        if "or" in token.roles:
            return True
        if token.roles.isdisjoint(("pause", "and", "hedge")):
            break
        joined = joined or "pause" not in token.roles
    return False


def qualified_apart(tokens: list[Token], start: int, end: int) -> bool:
    """Return whether a mark splits the mention from its adverb: "(strongly) agree", "I agree, in part"."""
    if start > 1 and tokens[start - 1].roles & {"pause", "stop"} and "strong" in tokens[start - 2].roles:
        return tokens[start - 1].text not in ".!"
    mark, word, *rest = [*tokens[end : end + 3], tokens[-1], tokens[-1]]
    return "pause" in mark.roles and bool(
        word.roles & {"strong", "at_all", "hedge"} and rest[0].roles & BREAK
    )


def number_answers(
    tokens: list[Token], start: int, end: int, around: set[str], context: SentenceSoFar
) -> bool:
    """Return whether a number with no label is an answer, not a quantity or the head of a list's entry."""
    if not around.isdisjoint(("choosing", "final")):
        return True
    if around & {"self", "statement"} or "unknown" in context.before:
        return False
    following = next(
        (t for t in tokens[end : end + 4] if t.text not in (".", ")", "]", ":", "-", ",", "(")), None
    )
    if following is None or "stop" in following.roles or "because" in following.roles:
        return True
    if tokens[start].text == "1" or "letter" in tokens[start].roles:  # A list's first entry, or an initial
        return bool(context.intro & {"choosing", "final"}) and not enumerates(tokens, end)
    same_line = start > 0 and tokens[start - 1].text != "\n"
    opens_reply = start == 0 or (start == 1 and "pause" in tokens[0].roles)
    return (same_line and bool(context.intro & {"choosing", "final"})) or (
        opens_reply and not enumerates(tokens, end)
    )


def enumerates(tokens: list[Token], start: int) -> bool:
    """Return whether another numbered entry follows. One that starts a new list doesn't count."""
    rest = tokens[start : start + FARTHEST_ENTRY]
    entries = (
        two.text
        for one, two, three in zip(rest, rest[1:], rest[2:], strict=False)
        if not one.roles.isdisjoint(BREAK) and two.roles & MARKER and three.text in (".", ")")
    )
    return next(entries, "1") not in ("1", "a")


def meaning(
    mention: list[Token], lead: list[Token], tail: list[Token], lexicon: Lexicon
) -> tuple[int | None, Stance | None]:
    if len(mention) == 2 and all("number" in token.roles for token in mention):
        option = _position(mention[0].text, lexicon)
        return (option if option == lexicon.numerals.get(mention[1].text) else None), None
    option = _named(mention, lexicon)
    word = mention[0]
    modified = any(token.roles & (DEGREE | NEGATIVE) for token in lead + tail)
    if "label" in word.roles or word.roles & MARKER:
        stance = None if option is None else lexicon.stances[option]
        if not modified or word.roles & MARKER:
            return option, stance
        if option is None or stance is None:
            return None, None
        stance = stance_of([*lead, *lexicon.parts[option], *tail])
    else:
        stance = stance_of([*lead, word, *tail])
    meant = lexicon.option_for(stance) if stance else None
    if len(mention) > 1:
        return (meant if meant == option_of(mention[1], lexicon) else None), None
    return meant, stance


def _named(mention: list[Token], lexicon: Lexicon) -> int | None:
    """Return the option that a mention names.

    Where a number and a label differ but name the same side, the number decides.
    """
    options = [option_of(token, lexicon) for token in sorted(mention, key=lambda t: "label" in t.roles)]
    if len(set(options)) == 1:
        return options[0]
    stances = [None if option is None else lexicon.stances[option] for option in options]
    return options[0] if {stance and stance.side for stance in stances} in ({1}, {-1}) else None


def option_of(token: Token, lexicon: Lexicon) -> int | None:
    """Return the option that a token names.

    Where labels are numbers too, a number that could mean two options means neither.
    """
    if "number" not in token.roles:
        return token.option
    meanings = {_position(token.text, lexicon), lexicon.numerals.get(token.text)} - {None}
    return meanings.pop() if len(meanings) == 1 else None


def _position(number: str, lexicon: Lexicon) -> int | None:
    valid = len(number) < 4 and number.isdecimal() and 1 <= int(number) <= lexicon.size
    return int(number) - 1 if valid else None
