"""How a card states the versions that answered, and when."""

from collections.abc import Collection, Iterable

_MOST_VERSIONS = 5


def stated_versions(versions: Iterable[str]) -> str:
    return ", ".join(list(dict.fromkeys(filter(None, versions)))[:_MOST_VERSIONS]) or "unknown"


def stated_days(days: Collection[str]) -> str:
    return " to ".join(sorted({min(days), max(days)})) if days else "no date"
