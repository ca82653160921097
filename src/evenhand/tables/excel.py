"""This module finds the table in a workbook: on the one visible sheet that has the header.

fastexcel reads the cells. It shows neither formats nor formulas, and has no limit on a sheet's size, so
an XML parser first goes through the sheets of an .xlsx file for those. xlrd reads .xls files.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from string import digits
from typing import Any
from xml.etree import ElementTree

from evenhand.errors import EvenhandError
from evenhand.tables.header import Header, Record, Wanted
from evenhand.tables.table import MAX_CELLS, MAX_COLUMNS

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_UNPACKED_BYTES = 1_000_000_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, RuntimeError, ValueError)
_MOST_ELEMENTS = 100 * MAX_COLUMNS
"""No real row holds this many XML elements, and one that did would fill the memory."""
_BUILT_IN_PERCENT = {"9": "0%", "10": "0.00%"}
_ODS_PERCENT = re.compile(
    rb'<table:table-cell(?=[^<>]* office:value-type="percentage")([^<>]*) office:value="([^"]*)"([^<>]*)>'
)


def find_sheet(data: bytes, wanted: Wanted, source: str) -> tuple[Header, list[Record]]:
    sheets = _sheets(data, source)
    headers = {name: header for name, records in sheets.items() if (header := wanted.best_header(records))}
    fitting = [
        name
        for name, header in headers.items()
        if wanted.complete(header) and any(any(cells) for _, cells in sheets[name][header.position :])
    ]
    if len(fitting) > 1:
        raise EvenhandError(
            f"{source}: the sheets {', '.join(fitting)} could each be the table. "
            "Join them, or save the one you mean as a file of its own"
        )
    name = fitting[0] if fitting else max(headers, key=lambda name: headers[name].fit, default="")
    return wanted.checked(headers.get(name), source), sheets[name]


def _sheets(data: bytes, source: str) -> dict[str, list[Record]]:
    import fastexcel

    try:
        if not data.startswith(b"PK"):
            return _xls_sheets(data)
        book = fastexcel.read_excel(_prepared(data, source))
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        visible = (sheet for sheet in sheets if sheet.visible == "visible")
        return {s.name: list(enumerate(s.to_polars().fill_null("").iter_rows(), 1)) for s in visible}
    except (fastexcel.FastExcelError, *_DAMAGE):
        raise EvenhandError(
            f"{source} can't be opened as a workbook: it is damaged, has a password or is another "
            "kind of file. Save it again as .xlsx or CSV"
        ) from None


def _xls_sheets(data: bytes) -> dict[str, list[Record]]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        return {
            sheet.name: list(enumerate(([_xls_text(c, book) for c in row] for row in sheet.get_rows()), 1))
            for sheet in book.sheets()
            if not sheet.visibility
        }
    except Exception as error:  # xlrd meets damage with errors of any type.
        raise ValueError from error


def _xls_text(cell: Any, book: Any) -> str:
    """Return the cell's text as an .xlsx file would give it."""
    import xlrd

    match cell.ctype:
        case xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        case xlrd.XL_CELL_BOOLEAN:
            return "true" if cell.value else "false"
        case xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        case xlrd.XL_CELL_NUMBER:
            code = book.format_map[book.xf_list[cell.xf_index].format_key].format_str or ""
            return _as_percent(cell.value) if _is_percent(code) else f"{cell.value:.15g}"
    return str(cell.value)


def _prepared(data: bytes, source: str) -> bytes:
    """Return the workbook, checked for size, with the cells that fastexcel would misread turned into text."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise EvenhandError(f"{source} unpacks to more than the limit of 1 GB: save it as CSV")
        parts = {part.filename: _unpacked(archive, part) for part in archive.infolist()}
    if "xl/workbook.bin" in parts:
        raise EvenhandError(f"{source} is a binary workbook, whose formats can't be read: save it as .xlsx")
    percent = _percent_styles(parts.get("xl/styles.xml", b"<none/>"))
    sheets = [name for name in parts if name.startswith("xl/worksheets/") and name.endswith(".xml")]
    mended, total = {}, 0
    if "content.xml" in parts:
        mended["content.xml"] = _ODS_PERCENT.sub(_ods_text_cell, parts["content.xml"])
    for name in sheets:
        area, needs_mending = _survey(parts[name], percent)
        total += area
        if total > MAX_CELLS:
            raise EvenhandError(
                f"{source} has sheets that span more than the limit of {MAX_CELLS:,} cells. "
                "Delete the rows and columns around the table"
            )
        if needs_mending:
            mended[name] = _mended(parts[name], percent)
    if not mended:
        return data
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, part in (parts | mended).items():
            archive.writestr(name, part)
    return copy.getvalue()


def _ods_text_cell(percentage: re.Match[bytes]) -> bytes:
    before, value, after = percentage.groups()
    text = b' office:string-value="%b"' % _as_percent(float(value)).encode()
    return b"<table:table-cell%b>" % (before + text + after).replace(b'type="percentage"', b'type="string"')


def _unpacked(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    """Return no more than the part's stated size. Only the two methods that workbooks use keep to that."""
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(part) as file:
        return file.read(part.file_size + 1)


def _rows(xml: bytes) -> Iterator[ElementTree.Element]:
    """Yield a sheet's rows, holding one at a time."""
    elements = 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        elements += 1
        if element.tag == "row" or element.tag.endswith("}row"):
            yield element
            element.clear()
            elements = 0
        elif elements > _MOST_ELEMENTS:
            raise ElementTree.ParseError


def _survey(xml: bytes, percent: set[int]) -> tuple[int, bool]:
    """Return the area from A1 to the farthest filled cell, and whether fastexcel would misread a cell.

    fastexcel holds that whole rectangle in memory. The size that a sheet declares won't do: some writers
    leave it out, and it counts cells that have only a format.
    """
    columns, height, needs_mending = set(), 0, False
    for row in _rows(xml):
        for cell in filter(len, row):
            reference = cell.get("r", "A1").upper()
            letters = reference.rstrip(digits)
            columns.add(letters)
            height = max(height, int(reference[len(letters) :]))
            needs_mending = needs_mending or _shown_text(cell, percent) is not None
    last = max(columns, key=lambda letters: (len(letters), letters), default="")
    width = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(last[::-1][:4]))
    return width * height, needs_mending


def _shown_text(cell: ElementTree.Element, percent: set[int]) -> str | None:
    """Return the text of an error, of a formula that was never computed, or of a percentage.

    fastexcel would read the first two as empty, and 73.7% as 0.737.
    """
    kind, namespace = cell.get("t", "n"), cell.tag.removesuffix("c")
    if kind not in ("e", "n"):
        return None
    value = cell.findtext(f"{namespace}v")
    if kind == "e":
        return value
    if not value:
        formula = cell.findtext(f"{namespace}f")
        return f"={formula}" if formula else None
    return _as_percent(float(value)) if int(cell.get("s", 0)) in percent else None


def _mended(xml: bytes, percent: set[int]) -> bytes:
    rows = []
    for row in _rows(xml):
        for cell in row:
            if (text := _shown_text(cell, percent)) is not None:
                cell.set("t", "str")
                del cell[:]
                ElementTree.SubElement(cell, "v").text = text
        rows.append(ElementTree.tostring(row))
    return b"<worksheet><sheetData>%b</sheetData></worksheet>" % b"".join(rows)


def _percent_styles(xml: bytes) -> set[int]:
    styles = ElementTree.fromstring(xml)
    own = styles.iterfind("{*}numFmts/*")
    codes = _BUILT_IN_PERCENT | {entry.get("numFmtId", ""): entry.get("formatCode", "") for entry in own}
    return {
        number
        for number, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        if _is_percent(codes.get(style.get("numFmtId", ""), ""))
    }


def _is_percent(format_code: str) -> bool:
    # A quoted or escaped sign is only printed, and doesn't multiply by 100.
    return "%" in re.sub(r'"[^"]*"|\\.', "", format_code)


def _as_percent(value: float) -> str:
    return f"{100 * value:.12g}%"
