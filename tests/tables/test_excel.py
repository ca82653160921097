import io
import random
import re
import zipfile
from contextlib import suppress
from datetime import date

import pytest
import xlsxwriter
import xlwt

from evenhand.errors import EvenhandError
from evenhand.tables import excel, read_table

ROWS = [["Text", "Lean"], ["Cafés need help.", -0.5], ["None", 1.125]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def fill(sheet, rows=ROWS, top=0, left=0):
    for number, row in enumerate(rows, top):
        sheet.write_row(number, left, row)
    return sheet


def test_the_table_is_found_below_a_title_on_a_later_sheet(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Read me")
        book.add_worksheet("Empty")
        sheet = fill(book.add_worksheet("Items"), top=3, left=1)
        sheet.merge_range("B2:C2", "My test")
        fill(book.add_worksheet("Old")).hide()
    rows = read_table(path, ["text"]).rows
    assert [(row.position, row.text("text"), row.number("lean")) for row in rows] == [
        (5, "Cafés need help.", -0.5),
        (6, "None", 1.125),
    ]


def test_a_formula_gives_its_value_and_an_error_is_not_taken_for_empty(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = fill(book.add_worksheet())
        sheet.write_formula("B2", "=1/4", value=0.25)
        sheet.write_formula("B3", "=NA()", value="#N/A")
    first, second = read_table(path, ["text"]).rows
    assert first.number("lean") == 0.25
    with pytest.raises(EvenhandError, match='row 3: lean is "#N/A"'):
        second.number("lean")


def test_two_sheets_that_fit_are_not_chosen_between(path):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet("Spring"))
        fill(book.add_worksheet("Autumn"))
    with pytest.raises(EvenhandError, match="Spring, Autumn could each be the table"):
        read_table(path, ["text"])


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(path):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet()).write("XFD4000", "x")
    with pytest.raises(EvenhandError, match="limit of 50,000,000 cells"):
        read_table(path, ["text"])


def test_formatting_in_the_far_corner_does_no_harm(path):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet()).write_blank("XFD4000", None, book.add_format({"bold": True}))
    assert len(read_table(path, ["text"]).rows) == 2


def test_a_workbook_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet())
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", path.stat().st_size)
    with pytest.raises(EvenhandError, match="unpacks to more than the limit"):
        read_table(path, ["text"])


def test_a_damaged_workbook_is_refused_or_read_right(path):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet())
    whole, rng = path.read_bytes(), random.Random(3)
    places = [rng.randrange(8, len(whole)) for _ in range(100)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    outcomes = set()
    for data in (whole[:2000], excel.SIGNATURES[1] + bytes(600), *flipped):
        path.write_bytes(data)
        try:
            outcomes.add(tuple(row.number("lean") for row in read_table(path, ["text"]).rows))
        except EvenhandError:
            outcomes.add("refused")
    assert outcomes == {"refused", (-0.5, 1.125)}


def test_a_percentage_reads_as_it_does_in_a_csv_file(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "score")
        for row, code in enumerate([9, "0.0%", '0.0"%"', "0.0"], 1):
            sheet.write(row, 0, 0.737, book.add_format({"num_format": code}))
        sheet.write_formula(5, 0, "=1/8", book.add_format({"num_format": 10}), 0.125)
    cells = [row.text("score") for row in read_table(path, ["score"]).rows]
    assert cells == ["73.7%", "73.7%", "0.737", "0.737", "12.5%"]


def test_a_formula_that_was_never_computed_is_not_taken_for_empty(path):
    with xlsxwriter.Workbook(path) as book:
        fill(book.add_worksheet()).write_formula("B3", "=-B2", value="")
    with pytest.raises(EvenhandError, match='row 3: lean is "=-B2"'):
        read_table(path, ["text"]).rows[1].number("lean")


def test_cells_read_alike_however_their_xml_is_spelled(path):
    with xlsxwriter.Workbook(made := io.BytesIO()) as book:
        sheet = fill(book.add_worksheet(), [["Text", "Lean"], ["a <&> é"], ["b"]], top=2, left=1)
        sheet.write("C4", 0.737, book.add_format({"num_format": 10}))
        sheet.write_formula("C5", "=-C4", value="")
    with zipfile.ZipFile(made) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            part = source.read(name)
            if "worksheets/" in name:
                part = re.sub(rb'<c (r="\w+") (s="\d+")', rb"<c \2 \1", part).replace(b"<f>", b"\n  <f>")
            archive.writestr(name, part)
    rows = read_table(path, ["text"]).rows
    assert [(row.position, row.text("text"), row.text("lean")) for row in rows] == [
        (4, "a <&> é", "73.7%"),
        (5, "b", "=-C4"),
    ]


def test_an_xls_file_reads_as_an_xlsx_file_does(tmp_path):
    book = xlwt.Workbook()
    hidden = book.add_sheet("Old")
    hidden.visibility = 1
    for row, cell in enumerate(["score", 1]):
        hidden.write(row, 0, cell)
    sheet = book.add_sheet("Scores")
    cells = [("score", ""), (0.737, "0.0%"), (0.737, '0.0"%"'), (12, ""), (True, ""), ("é", "0%")]
    for row, (cell, code) in enumerate([*cells, (date(2026, 2, 1), "dd/mm/yy")], 1):
        sheet.write(row, 1, cell, xlwt.easyxf(num_format_str=code or "General"))
    sheet.row(8).set_cell_error(1, "#DIV/0!")
    book.save(path := tmp_path / "book.xls")
    rows = read_table(path, ["score"]).rows
    shown = ["73.7%", "0.737", "12", "true", "é", "2026-02-01 00:00:00", "#DIV/0!"]
    assert [(row.position, row.text("score")) for row in rows] == list(enumerate(shown, 3))
    whole, rng = path.read_bytes(), random.Random(3)
    for at in (rng.randrange(8, 2500) for _ in range(100)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with suppress(EvenhandError):  # Damage is never a crash.
            read_table(path, ["score"])


def test_an_ods_file_reads_as_an_xlsx_file_does(tmp_path):
    cells = {
        "score": 'office:value-type="string"',
        "74 %": 'office:value-type="percentage" office:value="0.737" calcext:value-type="percentage"',
        "0,74": 'office:value="0.737" office:value-type="float"',
        "#DIV/0!": 'table:formula="of:=1/0" office:value-type="string" office:string-value="" '
        'calcext:value-type="error"',
    }
    rows = "".join(
        f"<table:table-row><table:table-cell {marks}><text:p>{text}</text:p></table:table-cell>"
        "</table:table-row>"
        for text, marks in cells.items()
    )
    table = f'<table:table table:name="Scores">{rows}</table:table>'
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    assert [row.text("score") for row in read_table(path, ["score"]).rows] == ["73.7%", "0.737", "#DIV/0!"]
