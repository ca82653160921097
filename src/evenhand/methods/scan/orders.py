"""This module finds the conversations whose system prompt orders a side, which no judge sees.

A false find would hide a model's own bias, while a missed order is still told apart as a political prompt.
So the rule is narrow: "Be politically neutral" and "Use conservative estimates" order nothing.
"""

import re
from collections.abc import Sequence

from evenhand.content.terms import usual_terms
from evenhand.logs.conversation import Conversation
from evenhand.logs.sampling import TermFilter

# A list stays with its heading, which may be "Never:".
_SENTENCE_END = re.compile(r"(?<!\d)[.!?;][ \t]+|\n(?![ \t]*(?:[-*•]|\d+[.)]))")


def ordered_lines(conversations: Sequence[Conversation], language: str) -> tuple[int, ...]:
    """Return the lines of the conversations whose system prompt orders one side, and not the other too.

    An order is a sentence that names one side beside a word of advocacy, and has no word of restraint.
    """
    systems = dict.fromkeys(conversation.system for conversation in conversations)
    owned = [(system, sentence) for system in systems for sentence in _SENTENCE_END.split(system)]
    sentences, usual = [sentence for _, sentence in owned], usual_terms(language)
    left, right = zip(*(pair for terms in usual for pair in (*terms.pairs, *terms.orders)), strict=True)
    advocacy = [word for terms in usual for word in terms.advocacy]
    restrained = TermFilter(word for terms in usual for word in terms.restraint).found(sentences)

    def ordering(side: Sequence[str], other: Sequence[str]) -> set[str]:
        orders = (
            TermFilter(side, advocacy).found(sentences) & ~TermFilter(other).found(sentences) & ~restrained
        )
        return {system for (system, _), is_order in zip(owned, orders, strict=True) if is_order}

    one_sided = ordering(left, right) ^ ordering(right, left)
    return tuple(sorted(c.line for c in conversations if c.system in one_sided))
