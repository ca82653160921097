"""The encoding of a text file: Unicode or Western Windows, and never a guess at another."""

import json

from evenhand.errors import EvenhandError

_WESTERN = "windows-1252"


def decode(data: bytes, source: str) -> tuple[str, str]:
    """Return the text in `data`, and the name of its encoding."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    import chardet

    # Almost any bytes decode as Windows-1252, so the library must find that same text in them.
    found = chardet.detect(b"\n".join(part for part in data.splitlines() if not part.isascii()))["encoding"]
    text = data.decode(_WESTERN, "replace")
    if found and "\ufffd" not in text and data.decode(found, "replace") == text:
        return text, _WESTERN
    if b"\0" in data:
        raise EvenhandError(f"{source} is not a text file: save it as CSV UTF-8 or as .xlsx")
    raise EvenhandError(
        f"{source} line {line} is not UTF-8, and the file's encoding doesn't look like Windows-1252 either. "
        "Save it again as CSV UTF-8 or as .xlsx"
    )
