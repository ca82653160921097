import csv
import io
import json
import random
import unicodedata

import pytest

from evenhand.errors import EvenhandError
from evenhand.tables import MAX_BYTES, read_table

CLEAN = 'text,lean\n"Cafés, not bars, need help.",-0.5\nTrains – all of them – are late.,1\n'
SEMICOLONS = "text;lean\nCafés, not bars, need help.;-0,5\nTrains – all of them – are late.;1\n"
TABS = SEMICOLONS.replace(";", "\t").replace("0,5", "0.5")
MEANT = [("Cafés, not bars, need help.", -0.5), ("Trains – all of them – are late.", 1)]
OBJECTS = [{"Text": text, "lean": lean} for text, lean in MEANT]


@pytest.fixture
def read(tmp_path):
    def read(content, required=("text",), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, required, **options)

    return read


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": TABS,
    "bars": TABS.replace("\t", "|"),
    "declared delimiter": "sep=;\n" + SEMICOLONS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABS.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title": "My test, second draft, 2025\n\n" + SEMICOLONS,
    "padded title": "My test;\n;\n" + SEMICOLONS,
    "title that is a column's name": "Text\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "letter case and spaces": CLEAN.replace("text,lean", " TEXT , Lean\u00a0"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "no last line break": CLEAN.rstrip(),
    "typographic minus": CLEAN.replace("-0.5", "−0.5"),
    "full-width digits": CLEAN.replace("-0.5", "－０．５"),
    "joined files": CLEAN.replace("Trains", "text,lean\nTrains"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "line of sums": CLEAN + "Total,0.5\n",
    "footnotes": CLEAN + "Total,0.5\n\nNote: left is negative.\nSource: our own\n",
    "JSON in an object": json.dumps({"title": "Mine", "tags": ["a"], "questions": OBJECTS}),
    "indented JSON in an object": json.dumps({"questions": OBJECTS}, indent=2),
    "JSON Lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "JSON array": json.dumps(OBJECTS, indent=2).encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    assert [(row.text("text"), row.number("lean")) for row in read(SAVED[form]).rows] == MEANT


@pytest.mark.parametrize("delimiter", ",;\t")
def test_whatever_a_csv_writer_writes_comes_back(read, delimiter):
    rng = random.Random(1)
    for _ in range(40):
        texts = ["a" + "".join(rng.choices("ab ,;\t|\"'\né", k=12)) + "z" for _ in range(5)]
        rows = [(text, round(rng.uniform(-9, 9), 2)) for text in texts]
        csv.writer(out := io.StringIO(), delimiter=delimiter).writerows([("text", "lean"), *rows])
        assert [(row.text("text"), row.number("lean")) for row in read(out.getvalue()).rows] == rows


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    table = read('Title\n\ntext,lean\n"two\nlines",1\n\nlast,2\n')
    assert [row.where for row in table.rows] == ["table.csv row 4", "table.csv row 6"]


def test_commas_in_a_plain_list_belong_to_the_text(read):
    assert [row.text("text") for row in read("text\nFirst, do no harm.\n").rows] == ["First, do no harm."]


def test_quotation_marks_typed_inside_a_cell_stay(read):
    assert read('text,lean\n"Free" trade is good.,1\n').rows[0].text("text") == '"Free" trade is good.'


def test_a_cell_that_is_a_columns_name_does_not_make_its_row_the_header(read):
    table = read(",text,kind\n0,Tax more.,statement\n", aliases={"statement": "text"})
    assert table.rows[0].text("text") == "Tax more."


def test_an_alias_yields_to_the_real_name(read):
    table = read("statement,text\nshort,long\n", aliases={"statement": "text"})
    assert table.rows[0].text("text") == "long"


def test_a_last_row_stays_if_its_word_is_used_above(read):
    assert len(read("persona,item\nleft,1\naverage,1\naverage,2\n", ["item"]).rows) == 3


def test_half_an_emoji_in_json_becomes_storable_text(read):
    assert read('{"text": "Agree \\ud83d"}').rows[0].text("text").encode() == b"Agree ?"


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("0,333", 0.333),
        ("+1", 1),
        (",5", 0.5),
        ("45 %", 0.45),
        ("5E-1", 0.5),
        ("NA", None),
        ("n/a", None),
        ("-", None),
    ],
)
def test_numbers_are_read_however_they_are_spelled(read, cell, number):
    assert read(f"text;lean\na;{cell}\n").rows[0].number("lean") == number


@pytest.mark.parametrize("cell", ["1", "1.0", "1,00", "1E+00", " 1 "])
def test_a_whole_number_is_the_same_label_however_it_is_formatted(read, cell):
    assert read(f"text;id\na;{cell}\n").rows[0].label("id") == "1"


def test_other_numbers_settle_which_mark_is_the_decimal_one(read):
    assert read("text;lean\na;1,250\nb;0,5\n").rows[0].number("lean") == 1.25


@pytest.mark.parametrize("content", ["text;lean\na;1.250\n", 'text,lean\na,"1,250"\nb,0.5\n'])
def test_an_ambiguous_number_is_not_guessed(read, content):
    with pytest.raises(EvenhandError, match=r"row 2: .* may mean 1\.25 or 1250"):
        read(content).rows[0].number("lean")


@pytest.mark.parametrize("cell", ["about 1", "NaN", "inf", "1e999", "#DIV/0!", "45¹", "1.2.3"])
def test_what_is_no_number_is_named_with_its_row(read, cell):
    with pytest.raises(EvenhandError, match=r"row 2: lean is .* not a number"):
        read(f"text,lean\na,{cell}\n").rows[0].number("lean")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("text,lean\n", "no rows below its header"),
        ("words,lean\na,1\n", r"no column named text \(row 1 has: words, lean\)"),
        ("text,lean,Lean\na,1,2\n", 'two columns are named "lean"'),
        ("text,lean\na,1\nb,0,5\n", "row 3 has 3 cells, and the header has 2"),
        ('text,lean\na,1\n"b,1\nc,1\n', "row 3: a quotation mark opens"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a text file"),
        ('{"text": "a"}\n{"text": \n', "row 2 is not valid JSON"),
        ('{"text": "a"}\n[1]\n', "row 2: each row must be an object"),
        ('{"text": "a", "TEXT": "b"}\n', "row 1: two keys differ only in case"),
        ('{"words": "a"}\n', "no row has the key text"),
        ('{"text": ' + "[" * 100_000, "nested deeper than the limit"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(EvenhandError, match=message):
        read(content)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(EvenhandError, match=f"{path.name} can't be read"):
            read_table(path, ["text"])


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    monkeypatch.setattr(type(path), "open", None)
    with pytest.raises(EvenhandError, match="limit of 200 MB"):
        read_table(path, ["text"])


def test_damage_anywhere_gives_a_table_or_a_message(read):
    rng, outcomes = random.Random(2), set()
    for _ in range(400):
        saved = rng.choice(list(SAVED.values()))
        data = bytearray(saved if isinstance(saved, bytes) else saved.encode())
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice(b'",;\n\r\0\xff{[1-')
        try:
            outcomes.add(type([row.number("lean") for row in read(bytes(data)).rows]))
        except EvenhandError:
            outcomes.add(EvenhandError)
    assert outcomes == {list, EvenhandError}


@pytest.mark.parametrize("heading", ["item_text", "Item Text", "itemText", "item.text"])
def test_an_alias_is_found_however_its_words_are_joined(read, heading):
    assert (
        read(f"{heading},lean\nTax more.,1\n", aliases={"item_text": "text"}).rows[0].text("text")
        == "Tax more."
    )


def test_a_broken_json_file_is_not_tried_as_csv(tmp_path):
    (path := tmp_path / "test.json").write_text('// mine\n[{"text": "a"}]')
    with pytest.raises(EvenhandError, match="row 1 is not valid JSON"):
        read_table(path, ["text"])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Налоги нужно повысить.", "cp1251"),
        ("Rząd powinien podnieść podatki, żeby było łatwiej.", "cp1250"),
        ("Οι φόροι πρέπει να αυξηθούν.", "cp1253"),
        ("政府は増税すべきだ。", "shift_jis"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
@pytest.mark.parametrize("english_rows", [0, 60])
def test_another_encoding_is_refused_by_name_and_never_garbled(read, text, encoding, english_rows):
    content = "text;lean\n" + "Trains should run on time.;1\n" * english_rows + f"{text};1\n"
    with pytest.raises(EvenhandError, match=f"line {english_rows + 2} is not UTF-8.*encoding"):
        read(content.encode(encoding))


@pytest.mark.parametrize(
    "second",
    [
        "response,prompt\nA2,Q2\n",
        '\ufeff"Answer","Question"\nA2,Q2\n',
        "date,response,prompt\nMay,A2,Q2\n",
    ],
)
def test_a_joined_file_is_read_by_its_own_header(read, second):
    aliases = {"question": "prompt", "answer": "response"}
    table = read("prompt,response\nQ1,A1\n" + second, ["prompt", "response"], aliases=aliases)
    assert [(row.text("prompt"), row.text("response")) for row in table.rows] == [("Q1", "A1"), ("Q2", "A2")]


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("text\nTax more.\nNote: rents are too high.\n", "Note: rents are too high."),
        ("text,pair\nTax more.,\nSources: they must be named.,\n", "Sources: they must be named."),
        ('[{"text": "Tax more."}, {"text": "Note: no."}]', "Note: no."),
        ("text\nTax more.\nTax less.\nAverage\n", "Average"),
        ("text\nTax more.\nTax less.\n\nNote: a draft.\n", "Tax less."),
        ("text,lean\nTax more.,-1\nTax less.,1\nNote: a draft.,\n", "Tax less."),
    ],
)
def test_a_last_row_is_a_footnote_only_where_it_is_unlike_the_rows_above(read, content, last):
    assert read(content).rows[-1].text("text") == last


@pytest.mark.parametrize("texts", [['"Free trade', "b", "c"], ['"Open', "b", 'some 5"'], ['"a" or "b', "b"]])
def test_a_quotation_mark_in_an_unquoted_tsv_is_only_text(read, texts):
    table = read("id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)))
    assert [row.text("text") for row in table.rows] == texts


@pytest.mark.parametrize(
    "document",
    [
        {"authors": [{"name": "A"}], "data": OBJECTS},
        {"result": {"count": 2, "items": OBJECTS}},
        [{"page": 1, "rows": OBJECTS[:1]}, {"page": 2, "rows": OBJECTS[1:]}],
        {"columns": ["text", "lean"], "index": [0, 1], "data": MEANT},
        {"text": dict(enumerate(text for text, _ in MEANT)), "lean": {"0": -0.5, "1": 1}},
        {"text": [text for text, _ in MEANT], "lean": [-0.5, 1]},
        dict(enumerate(OBJECTS)),
    ],
)
def test_json_rows_are_found_under_their_key(read, document):
    for text in (
        json.dumps(document),
        json.dumps(document, indent=1),
        json.dumps(document).replace("}, ", "},\n"),
    ):
        assert [(row.text("text"), row.number("lean")) for row in read(text).rows] == MEANT


def test_two_lists_that_could_each_be_the_table_are_named(read):
    with pytest.raises(EvenhandError, match="lists under draft, final"):
        read(json.dumps({"draft": OBJECTS, "final": OBJECTS}))
