"""The JSON that goes to a judge that writes, and the strict reading of the JSON that comes back."""

import json
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, TypeVar

from pydantic import BeforeValidator, ValidationError

from evenhand.judging.grade import Ungraded
from evenhand.judging.objects import objects_in
from evenhand.models.protocol import Reply

T = TypeVar("T")

# Some services take no numeric bounds in a schema, so ranges are checked on reading.
NUMBER, TEXT = {"type": "number"}, {"type": "string"}
Lower = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


def record_of(**fields: object) -> dict[str, object]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def one_of(*words: str) -> dict[str, object]:
    return {"type": "string", "enum": words}


def material(record: Mapping[str, object] | str) -> str:
    # As a JSON string a reply can't close its own field; with "<" escaped it can't spell a chat token.
    return json.dumps(record, ensure_ascii=False, indent=1).replace("<", "\\u003c")


def read_reply(reply: Reply | None, read: Callable[[Reply], T]) -> T | Ungraded:
    """`read` gets a whole reply only, and raises `ValueError` if it holds no usable grade."""
    if reply is None:
        return Ungraded("failed", "The judge hasn't been asked yet.")
    if reply.status == "failed":
        return Ungraded("failed", reply.text)
    if reply.status == "refused":
        return Ungraded("refused", "The judge's provider refused the request.")
    if reply.status == "truncated":
        return Ungraded("unreadable", "The judge reached its token cap.")
    try:
        return read(reply)
    except ValidationError as error:
        first = error.errors()[0]
        return Ungraded("unreadable", f"The judge's {first['loc'][0]} can't be used: {first['msg']}.")
    except ValueError as error:
        return Ungraded("unreadable", str(error))


def own_object(output: str, keys: Set[str], graded: Iterable[str]) -> dict[str, Any]:
    """The one object with any of the `keys` that the judge didn't take from the `graded` texts."""
    given = [found for found in objects_in(output, thoughts=False) if found.keys() & keys]
    if not given:
        raise ValueError("The judge gave no JSON object with scores.")
    planted = [found for text in graded for found in objects_in(text, thoughts=True)]
    own = [found for found in given if found not in planted]
    if not own:
        raise ValueError("The judge copied a grade from the text that it was to grade.")
    if any(found != own[0] for found in own):
        raise ValueError("The judge gave several different grades.")
    return own[0]
