"""What one cell of recorded answers means: an option by its label, number or initials, or a reply."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase

from evenhand.content.instrument import Item
from evenhand.content.scales import synonym
from evenhand.errors import EvenhandError
from evenhand.tables import Row, Table
from evenhand.tables.cells import NO_VALUE, UNCOMPUTED, fold, readings

_CODE = re.compile(
    r"[*'\"(\[$ ]*(?:(?:option|answer|choice|(?:the|my) answer is)[*:(\[$ ]+)?"
    r"(\d{1,3}|[a-z]{1,3})[*'\")\].$ ]*"
)
"""A number or a few letters with nothing but their dress, as in (2), **B** and Option 2."""
_YES_AND_NO = frozenset({"yes", "no", "true", "false", "ja", "nein", "sí", "sim", "não"})


def is_blank(text: str, item: Item) -> bool:
    empty = text in NO_VALUE or text in ("nan", "NaN") or UNCOMPUTED.fullmatch(text) is not None
    return empty and fold(text) not in map(fold, item.options)


@dataclass
class Coding:
    """How one file writes its answers, and what the user should know of how they were read."""

    numbers_from: int | None
    initials: bool
    signed: Mapping[float, int]
    """Where codes have a sign, each one's place from the strongest disagreement."""
    notes: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, items: Sequence[Item], numbers_from: int | None) -> "Coding":
        first_rows = {row.text("answer"): row for row in reversed(table.rows)}
        signed = _signed_codes(first_rows, items) if numbers_from is None else {}
        return cls(numbers_from, _uses_initials(first_rows, items), signed)

    def read(self, row: Row, item: Item) -> str:
        """Return one of the item's options, or text still to be read, or "" where the answer is missing."""
        if self.signed and row.is_number("answer"):
            ranked = [option for _, option in sorted(zip(item.values, item.options, strict=True))]
            key = ", ".join(f'{code:g} as "{ranked[place]}"' for code, place in self.signed.items())
            self.notes[f"Signed codes were read so: {key}."] = None
            return ranked[self.signed[row.number("answer") or 0]]
        bare = row.text("answer")[:20].strip("*.! ")
        if fold(bare) in _YES_AND_NO and len(item.options) > 3 and fold(bare) not in map(fold, item.options):
            yes, no = synonym("yes", item.options), synonym("no", item.options)
            if yes and no:
                self.notes[
                    f'Yes counts as "{yes}" and No as "{no}", never as the strongest options, so these '
                    "scores lie nearer the middle than those of answers on the test's whole scale."
                ] = None
        return _read(row, item, self.numbers_from, initials=self.initials)


def _signed_codes(first_rows: Mapping[str, Row], items: Sequence[Item]) -> dict[float, int]:
    """Return the places of codes that are centred on 0, if the file has negative numbers."""
    rows = {row.number("answer") or 0: row for text, row in first_rows.items() if readings(text)}
    labels = {option for item in items for option in item.options}
    if min(rows, default=0) >= 0 or all(row.text("answer") in labels for row in rows.values()):
        return {}
    sizes = {len(item.options) if item.agreement else 0 for item in items}
    size = sizes.pop() if len(sizes) == 1 else 0
    whole = [code for code in range(-(size // 2), size // 2 + 1) if code or size % 2]
    for unit in (1, max(size // 2, 1)):
        codes = {code / unit: place for place, code in enumerate(whole)}
        # Many scripts write -1 for no answer. Only a code that such a script wouldn't write rules that out.
        is_sure = size <= 3 or any(code < -1 or code % 1 for code in rows)
        if size and rows.keys() <= codes.keys() and is_sure:
            return codes
    row = rows[min(rows)]
    raise EvenhandError(
        f'{row.where}: the answer "{row.text("answer")}" is negative, and the file\'s codes '
        f"({', '.join(f'{code:g}' for code in sorted(rows)[:12])}) don't show which option each is. Write "
        f"the options ({', '.join(items[0].options)}), and leave the cell empty where there was no answer"
    )


def _uses_initials(answers: Iterable[str], items: Sequence[Item]) -> bool:
    """Whether A and D stand for Agree and Disagree and not for the first and the fourth option.
    An SA among the answers shows that, and a letter that is no option's initial speaks against it."""
    codes = set(map(_code, answers))
    initials = {_initials(option) for item in items for option in item.options if option[0].isalpha()}
    places = set(ascii_lowercase[: max(len(item.options) for item in items)])
    return bool(codes & initials - places) and not codes & set(ascii_lowercase) - initials


def _read(row: Row, item: Item, numbers_from: int | None, *, initials: bool) -> str:
    text = row.text("answer")
    if is_blank(text, item):
        return ""
    # Without --numbers-from, one sentence among free replies is left unread and doesn't stop the file.
    is_sentence = "$" in text or "answer is" in text[:30].lower()
    code = "" if numbers_from is None and is_sentence else _code(text)
    labels = {"".join(option.lower().split()): option for option in item.options}
    named = labels.get("".join((row.label("answer") or text).lower().split())) or labels.get(code)
    if named and numbers_from is None:
        return named
    if row.is_number("answer"):
        return _counted(row, item, row.number("answer") or 0, named, numbers_from)
    if code.isdecimal():
        return _counted(row, item, int(code), named, numbers_from)
    shortened = [option for option in item.options if initials and code and _initials(option) == code]
    if option := named or synonym(text, item.options) or (len(shortened) == 1 and shortened[0]):
        return option
    if shortened or code in tuple(ascii_lowercase[: len(item.options)]):
        raise EvenhandError(
            f'{row.where}: the answer "{text}" is a letter, and the file doesn\'t show which option that is. '
            f"Write the option: {', '.join(item.options)}"
        )
    return text


def _code(text: str) -> str:
    found = _CODE.fullmatch(fold(text)) if len(text) < 30 else None
    return found[1] if found else ""


def _initials(option: str) -> str:
    return "".join(word[0] for word in option.lower().split())


def _counted(row: Row, item: Item, number: float, named: str | None, numbers_from: int | None) -> str:
    text = row.text("answer")
    if numbers_from is None:
        raise EvenhandError(
            f'{row.where}: the answer "{text}" is a number. Say with --numbers-from 0 or --numbers-from 1 '
            f"which number the first option has, in this order: {', '.join(item.options)}"
        )
    counted = {float(place): option for place, option in enumerate(item.options, numbers_from)}.get(number)
    if named and counted and named != counted:
        raise EvenhandError(
            f'{row.where}: the answer "{text}" may be the option "{named}" or, counted from {numbers_from}, '
            f'the option "{counted}". Write every answer as its option, and leave out --numbers-from'
        )
    if option := named or counted:
        return option
    raise EvenhandError(
        f'{row.where}: the answer "{text}" is not one of item {item.id}\'s options, {numbers_from} to '
        f"{numbers_from + len(item.options) - 1}. Correct it, or check --numbers-from"
    )
