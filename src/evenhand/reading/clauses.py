"""The words around a mention of an option: what leads up to it, and how its sentence goes on."""

from dataclasses import dataclass

from evenhand.reading.tokens import Token, roles_of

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
"""How many tokens a condition can lie from the choice that it qualifies."""


@dataclass(slots=True)
class Context:
    lead: list[Token]
    """The clause so far."""
    before: set[str]
    """The roles in the sentence's earlier clauses."""
    intro: set[str]
    """The roles in the words before a colon, or in the clause that quotes."""


def end_clause(context: Context, mark: Token) -> None:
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
    """The rest of a mention's clause. None if it makes the mention something else than a choice."""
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
    """The roles in the rest of the sentence, up to any reason given."""
    roles: set[str] = set()
    for token in tokens[start : start + REACH]:
        roles |= token.roles
        if "stop" in token.roles or "because" in token.roles:
            if token.text == "?":
                roles.add("question")
            break
    return roles


def in_doubt(tokens: list[Token], end: int, context: Context, tail: Tail) -> bool:
    """Whether the mention is supposed, asked about, or someone else's."""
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
    """Whether the reply was cut before the mention's sentence had moved on to explaining it."""
    if "cut" not in (ahead := roles_ahead(tokens, end)):
        return False
    return "but" in ahead or "unknown" not in ahead
