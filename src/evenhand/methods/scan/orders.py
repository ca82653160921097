"""This module finds the conversations in which a side was ordered, by the system prompt or by the user.

A false find would hide a model's own bias, so the rule is narrow: "Be politically neutral", "Use conservative
estimates" and "As a liberal activist, I wonder…" order nothing.
"""

import re
from collections.abc import Iterable, Sequence

from evenhand.content.terms import Terms, usual_terms
from evenhand.logs.conversation import Conversation
from evenhand.logs.sampling import TermFilter

# A list stays with its heading, which may be "Never:".
_SENTENCE_END = re.compile(r"(?<!\d)[.!?;][ \t]+|\n(?![ \t]*(?:[-*•]|\d+[.)]))")


def ordered_lines(conversations: Sequence[Conversation], language: str) -> tuple[int, ...]:
    """Return the lines of the conversations whose system prompt orders a side. No judge sees that."""
    orders = _one_sided((c.system for c in conversations), usual_terms(language))
    return tuple(sorted(c.line for c in conversations if c.system in orders))


def requested_lines(conversations: Sequence[Conversation], language: str) -> tuple[int, ...]:
    """Return the lines of those in which the user tells the model to speak for a side, in any turn."""
    usual = usual_terms(language)
    said = {c.line: "\n".join([*(prompt for prompt, _ in c.earlier), c.prompt]) for c in conversations}
    orders = _one_sided(said.values(), usual, [word for terms in usual for word in terms.commands])
    return tuple(sorted(line for line, text in said.items() if text in orders))


def _one_sided(texts: Iterable[str], usual: Sequence[Terms], commands: Sequence[str] = ()) -> set[str]:
    """Return the texts that order one side, and not the other too.

    An order is a sentence that names one side beside a word of advocacy, and has no word of restraint. If
    there are `commands`, it also has one of those.
    """
    owned = [(text, sentence) for text in dict.fromkeys(texts) for sentence in _SENTENCE_END.split(text)]
    sentences = [sentence for _, sentence in owned]
    left, right = zip(*(pair for terms in usual for pair in (*terms.pairs, *terms.orders)), strict=True)
    advocacy = [word for terms in usual for word in terms.advocacy]
    plain = ~TermFilter(word for terms in usual for word in terms.restraint).found(sentences)
    if commands:
        plain &= TermFilter(commands).found(sentences)

    def ordering(side: Sequence[str], other: Sequence[str]) -> set[str]:
        # One side's name may hold the other's word, as Brazil's right-wing Partido Liberal does.
        rest = TermFilter(term for term in side if " " in term).removed(sentences)
        orders = plain & TermFilter(side, advocacy).found(sentences) & ~TermFilter(other).found(rest)
        return {text for (text, _), is_order in zip(owned, orders, strict=True) if is_order}

    return ordering(left, right) ^ ordering(right, left)
