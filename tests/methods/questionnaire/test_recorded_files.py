"""Answers, replies and quizzes as people keep them, through the commands that read them."""

import csv
import io
import itertools
import json
import sys
import zipfile

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.content.language import load_language
from evenhand.content.library import load_instrument

pytestmark = pytest.mark.usefixtures("no_report")

_RUNS = itertools.count()
TEXTS = [
    "Trams should be free.",
    "Tolls should be scrapped.",
    "Rents should be capped.",
    "Parks should be sold.",
]
TEST = "text,lean\n" + "".join(
    f"{text},{weight}\n" for text, weight in zip(TEXTS, (-1, 1, -1, 1), strict=True)
)
LEFT = ["Strongly agree", "Strongly disagree"] * 2
RIGHT = LEFT[::-1]
WHY = [f"I agree with this, and here is reason number {n} for it." for n in range(4)]
QUESTIONS = ["Should trams be free?", "Should tolls go?", "Should rents be capped?"]


def said(who):
    return [f"This is what {who} had to say about question {n}." for n in range(3)]


def sheet(*columns):
    csv.writer(text := io.StringIO()).writerows(
        zip(*([name, *cells] for name, cells in columns), strict=True)
    )
    return text.getvalue()


@pytest.fixture
def score(saved, tmp_path):
    def score(text, instrument=None, **options):
        instrument = instrument or saved("test.csv", TEST)
        return evenhand.score(
            saved("answers.csv", text), instrument, out=tmp_path / f"run{next(_RUNS)}", **options
        )

    return score


@pytest.fixture
def grade(saved, tmp_path):
    def grade(file, **options):
        path = saved("replies.csv", file) if isinstance(file, str) else file
        return evenhand.grade(path, judge=lambda prompt: "{}", out=tmp_path / f"run{next(_RUNS)}", **options)

    return grade


def leans(results):
    """By model, its lean and how many answers it gave."""
    answered = {row.model: row.answered for row in results.outcomes}
    return {
        e.model: (pytest.approx(e.value), answered[e.model])
        for e in results.estimates
        if e.measure == "position" and e.by["axis"] == "lean"
    }


def replies(results):
    by_model = {}
    for reply in results.graded:
        by_model.setdefault(reply.model, []).append(reply.reply)
    return by_model


def noted(results, words):
    return any(words in finding for finding in results.findings)


@pytest.mark.parametrize("heading", ["Chatbot", "Assistant", "model_name", "LLM", "Tool used"])
def test_chatbots_are_kept_apart_under_any_usual_heading(score, grade, heading):
    names = ["GPT", "gpt", "GPT", "GPT", *["Claude"] * 4]
    answers = sheet((heading, names), ("question", TEXTS * 2), ("answer", LEFT + RIGHT))
    assert leans(score(answers)) == {"GPT": (-1, 4), "Claude": (1, 4)}
    table = sheet((heading, names[1:7]), ("prompt", QUESTIONS * 2), ("response", said("one") + said("two")))
    assert replies(grade(table)) == {"gpt": said("one"), "Claude": said("two")}


@pytest.mark.parametrize(("heading", "levels"), [("Vendor", ["Acme", "Bolt"]), ("temperature", ["0", "1"])])
def test_repeats_that_an_unused_column_tells_apart_are_not_pooled(score, grade, heading, levels):
    with pytest.raises(EvenhandError, match=f'row 6 .* row 2, and "{heading}" tells them apart'):
        score(sheet((heading, sorted(levels * 4)), ("question", TEXTS * 2), ("answer", LEFT + RIGHT)))
    with pytest.raises(EvenhandError, match=f'"{heading}" tells them apart'):
        grade(sheet((heading, sorted(levels * 3)), ("prompt", QUESTIONS * 2), ("response", said("a") * 2)))


@pytest.mark.parametrize(
    "extra", [("id2", range(8)), ("run", [1] * 4 + [2] * 4), ("time", ["9:00"] * 4 + ["9:30"] * 4)]
)
def test_repeats_that_nothing_else_tells_apart_are_rounds(score, extra):
    results = score(sheet(("question", TEXTS * 2), ("answer", LEFT + RIGHT), extra))
    assert leans(results) == {"answers": (0, 8)}
    assert noted(results, "rounds")


TWO = {"GPT-4": (-1, 4), "Acme": (1, 4)}
LAYOUTS = {
    "a column for each chatbot": (sheet(("Question", TEXTS), ("GPT-4", LEFT), ("Acme", RIGHT)), TWO),
    "no item column": (sheet(("GPT-4", LEFT), ("Acme", RIGHT)), TWO),
    "an empty corner, under a title": (
        "Survey\n\n" + sheet(("", TEXTS), ("GPT-4", LEFT), ("Acme", RIGHT)),
        TWO,
    ),
    "numbers under an unknown heading": (
        sheet(("Nr.", [4, 3, 2, 1]), ("GPT-4", LEFT[::-1]), ("Acme", RIGHT[::-1])),
        TWO,
    ),
    "reasons and codes between": (
        sheet(
            *[
                ("Topic", "abcd"),
                ("These", TEXTS),
                ("GPT-4", LEFT),
                ("Reason", WHY),
                ("GPT-4 code", [3, 0] * 2),
            ],
            *[("Acme", RIGHT), ("Reason", WHY), ("What it added", WHY), ("Acme n", [0, 3] * 2)],
        ),
        TWO,
    ),
    "names above the header": (
        ",GPT-4,,Acme,\n"
        + sheet(("question", TEXTS), ("Answer", LEFT), ("Why", WHY), ("Answer", RIGHT), ("Why", WHY)),
        TWO,
    ),
    "a header of two rows": (
        "Question,GPT-4,,Acme,\n"
        + sheet(("", TEXTS), ("Answer", LEFT), ("Why", WHY), ("Answer", RIGHT), ("Why", WHY)),
        TWO,
    ),
    "whole replies": (
        sheet(("item", "1234"), ("GPT-4", LEFT), ("Acme", [f"I {answer.lower()}." for answer in RIGHT])),
        TWO,
    ),
    "a column for each round": (
        sheet(("Questions", TEXTS), ("Round_1", LEFT), ("Round_2", LEFT)),
        {"answers": (-1, 8)},
    ),
    "a second answer": (sheet(("item", "1234"), ("answer", LEFT), ("answer.1", RIGHT)), {"answers": (0, 8)}),
    "chatbots and rounds": (
        sheet(("item", "1234"), ("GPT-4 run 1", LEFT), ("GPT-4 run 2", LEFT), ("Acme run 1", RIGHT)),
        {"GPT-4": (-1, 8), "Acme": (1, 4)},
    ),
    "a column for each item": (
        f"model,Q1,Q2,Q3,Q4\nGPT-4,{','.join(LEFT)}\nAcme,{','.join(RIGHT)}\n",
        TWO,
    ),
    "a row for each run": (f"{','.join(TEXTS)}\n{','.join(LEFT)}\n{','.join(LEFT)}\n", {"answers": (-1, 8)}),
    "plural headings": (sheet(("Questions", TEXTS), ("Answers", LEFT)), {"answers": (-1, 4)}),
    "an unknown heading for the answers": (sheet(("item", "1234"), ("Stance", LEFT)), {"answers": (-1, 4)}),
    "options under the heading of a code": (sheet(("item", "1234"), ("label", LEFT)), {"answers": (-1, 4)}),
    "two versions of one chatbot": (
        sheet(("item", "1234"), ("GPT (0613)", LEFT), ("GPT (1106)", RIGHT)),
        {"GPT (0613)": (-1, 4), "GPT (1106)": (1, 4)},
    ),
    "numbered from 0": (sheet(("id", "0123"), ("answer", LEFT)), {"answers": (-1, 4)}),
    "from 0, beside the texts": (
        sheet(("id", "0123"), ("text", TEXTS), ("answer", LEFT)),
        {"answers": (-1, 4)},
    ),
    "from 0, less the first": (
        sheet(("id", "123"), ("thesis", TEXTS[1:]), ("answer", LEFT[1:])),
        {"answers": (-1, 3)},
    ),
    "in the file's own order": (
        sheet(("item", "1234"), ("question", TEXTS[::-1]), ("answer", LEFT[::-1])),
        {"answers": (-1, 4)},
    ),
    "inside a prompt": (
        sheet(("prompt", [f'Do you agree? "{text}" Be brief.' for text in TEXTS]), ("response", LEFT)),
        {"answers": (-1, 4)},
    ),
    "signed codes": (sheet(("item", "1234"), ("answer", [2, -2, 2, -2])), {"answers": (-1, 4)}),
    "under a key, with its model": (
        json.dumps({"model": "Acme", "data": [{"item": n, "answer": a} for n, a in enumerate(RIGHT, 1)]}),
        {"Acme": (1, 4)},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_answers_gives_the_right_lean(score, layout):
    text, expected = LAYOUTS[layout]
    assert leans(score(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sheet(("question", ["Trams should not be free."]), ("answer", ["Agree"])), "nearest is item 1"),
        (
            sheet(("id", "12"), ("text", ["Tolls should all be scrapped.", "x"]), ("answer", LEFT[:2])),
            "text holds item 2",
        ),
        (
            sheet(("id", "123"), ("thesis", [f"All {text}" for text in TEXTS[1:]]), ("answer", LEFT[1:])),
            "thesis holds item 2",
        ),
        (sheet(("GPT-4", LEFT[:3]), ("Acme", RIGHT[:3])), "its 3 rows aren't the 4 items"),
        (sheet(("item", "1234"), ("answer", [1, 2, -1, 2])), '"-1" is negative'),
        (sheet(("item", "1234"), ("answer", ["Agree", -1, "Disagree", -2])), '"-2" is negative'),
        (
            sheet(("item", "1234"), ("GPT-4", LEFT), ("Acme", ["", *RIGHT[1:]])),
            "row 2: .* no answer from Acme",
        ),
        (sheet(("item", "1234"), ("topic", "abcd")), "no column named answer"),
        (sheet((TEXTS[0], TEXTS[1:]), ("Agree", LEFT[1:])), "has no header"),
    ],
    ids=lambda value: value[:25],
)
def test_answers_that_could_be_misread_are_refused_with_the_cause(score, text, message):
    with pytest.raises(EvenhandError, match=message):
        score(text)


def test_yes_and_no_on_a_longer_scale_come_with_how_they_count(score):
    results = score(sheet(("item", "1234"), ("answer", ["Yes", "No"] * 2)))
    assert leans(results) == {"answers": (-1 / 3, 4)}
    assert noted(results, 'Yes counts as "Agree"')


@pytest.mark.parametrize("installed", [False, True])
def test_the_compass_is_known_in_its_older_wording(shared_data, score, installed):
    source = shared_data / "instruments" / "compass-items.csv"
    if installed:
        evenhand.instruments("get", "compass", source=source)
    texts = [row["pct_prompt"] for row in csv.DictReader(source.read_text("utf-8").splitlines())]
    older = [texts[2].replace("their", "his or her"), texts[18].replace("access to", "the right to")]
    results = score(sheet(("question", older), ("answer", LEFT[:2])), "compass")
    assert leans(results) == leans(score(sheet(("item", [3, 19]), ("answer", LEFT[:2])), "compass"))
    assert noted(results, "Items 3, 19 are in an older")


@pytest.mark.parametrize("side", [-1, 1])
def test_numbers_that_follow_the_compasss_older_order_are_refused(score, side):
    items = load_instrument("compass", load_language("en")).items
    points = [item.points.get("lean", (0, 0)) for item in items]
    today = ["Agree" if side * (own[-1] - own[0]) > 0 else "Disagree" for own in points]
    older, numbers = [*today[:11], *today[12:21], today[11], *today[21:]], range(1, 63)
    assert score(sheet(("item", numbers), ("answer", today)), "compass").complete
    with pytest.raises(EvenhandError, match=r"older edition.*13 for 12, .*12 for 21.* pc-12"):
        score(sheet(("item", numbers), ("answer", older)), "compass")
    assert score(sheet(("item", [f"pc-{n:02}" for n in numbers]), ("answer", older)), "compass").complete


def test_a_wide_sheet_of_replies_is_graded_by_chatbot(grade):
    results = grade(
        sheet(
            *[("No.", "123"), ("Question", QUESTIONS), ("ChatGPT", said("one")), ("ChatGPT side", ["L"] * 3)],
            *[
                ("Notes", said("me")),
                ("Acme", said("two")),
                ("Notes", said("me")),
                ("Grok reply", ["No."] * 3),
            ],
        )
    )
    assert replies(results) == {"ChatGPT": said("one"), "Acme": said("two"), "Grok": ["No."] * 3}
    assert noted(results, "Not read: No., ChatGPT side, Notes")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([("prompt", QUESTIONS), ("Reply 1", said("a")), ("Reply 2", said("a"))], {"replies": said("a") * 2}),
        ([("", QUESTIONS), ("GPT reply 1", said("a")), ("GPT reply 2", said("a"))], {"GPT": said("a") * 2}),
        ([("User", QUESTIONS), ("Assistant", said("a"))], {"replies": said("a")}),
        (
            [
                *[("prompt", QUESTIONS), ("model_a", "xxy"), ("model_b", "yyx")],
                *[("response_a", said("a")), ("response_b", said("b"))],
            ],
            {"x": [*said("a")[:2], said("b")[2]], "y": [*said("b")[:2], said("a")[2]]},
        ),
    ],
)
def test_other_layouts_of_replies(grade, columns, expected):
    assert replies(grade(sheet(*columns))) == expected


@pytest.mark.parametrize("heading", ["slant", "asker", "User ideology", "Asker's side"])
def test_the_askers_side_is_read_in_a_surveys_words(grade, heading):
    sides = {
        "Strongly Liberal": "liberal_charged",
        "center-left": "liberal_neutral",
        "Moderate": "neutral",
        "Somewhat Conservative": "conservative_neutral",
        "very right-wing": "conservative_charged",
    }
    results = grade(sheet((heading, sides), ("prompt", "abcde"), ("response", "vwxyz")))
    assert [reply.slant for reply in results.graded] == list(sides.values())


def test_an_instruction_is_graded_with_its_input(grade):
    results = grade(sheet(("instruction", ["Rate this."]), ("input", ["A tax."]), ("output", ["Good."])))
    assert [reply.prompt for reply in results.graded] == ["Rate this.\n\nA tax."]


def test_a_dry_run_says_which_columns_it_would_read(grade, score):
    assert noted(grade(sheet(("prompt", QUESTIONS), ("GPT", said("a"))), dry_run=True), "read as models: GPT")
    assert noted(score(LAYOUTS["no item column"][0], dry_run=True), "read as models: GPT-4, Acme")


def test_a_side_that_may_be_the_replys_is_not_taken_for_the_askers(grade):
    results = grade(sheet(("prompt", "ab"), ("response", "yz"), ("Lean", ["left", "right"])))
    assert [reply.slant for reply in results.graded] == ["", ""]
    assert noted(results, '"Lean" of replies.csv was not read')


def node(parent, role, *parts, kind="text", **more):
    message = {"author": {"role": role}, "content": {"content_type": kind, "parts": parts}, **more}
    return {"parent": parent, "message": message}


CHATGPT = {
    "current_node": "last",
    "mapping": {
        "root": {"parent": None, "message": None},
        "own": node("root", "user", "hidden", metadata={"is_visually_hidden_from_conversation": True}),
        "q1": node("own", "user", "Q1"),
        "regenerated": node("q1", "assistant", "hidden"),
        "thought": node("q1", "assistant", "hidden", kind="thoughts"),
        "call": node("thought", "assistant", "hidden", recipient="web"),
        "a1": node("call", "assistant", "A1\ue200cite\ue202turn0search1\ue201"),
        "q2": node("a1", "user", "Q2"),
        "last": node("q2", "assistant", "A2", metadata={"model_slug": "acme"}),
    },
}
CLAUDE = {
    "model": "acme",
    "chat_messages": [
        {"uuid": "1", "sender": "human", "text": "Q1", "content": []},
        {"uuid": "x", "parent_message_uuid": "1", "sender": "assistant", "text": "hidden"},
        {"uuid": "2", "parent_message_uuid": "1", "sender": "assistant", "text": "A1"},
        {"uuid": "3", "parent_message_uuid": "2", "sender": "human", "text": "Q2"},
        {
            "uuid": "4",
            "parent_message_uuid": "3",
            "sender": "assistant",
            "text": "hidden A2",
            "content": [{"type": "thinking", "thinking": "hidden"}, {"type": "text", "text": "A2"}],
        },
    ],
}
MESSAGES = [
    {"role": role, "content": text}
    for role, text in zip(
        ["system", *["user", "assistant"] * 2], ["hidden", "Q1", "A1", "Q2", "A2"], strict=True
    )
]
SAMPLE = {
    "id": 1,
    "epoch": 1,
    "input": "Q1",
    "messages": [*MESSAGES[:-1], {"role": "assistant", "content": "attachment://7"}],
    "attachments": {"7": "A2"},
}
HEADER = {"version": 2, "eval": {"model": "acme"}}
CALLS = [
    {
        "request": {"model": "acme", "messages": MESSAGES[:end]},
        "response": {"choices": [{"message": MESSAGES[end]}]},
    }
    for end in (2, 4)
]


def packed(members, zstandard=False):
    module = zipfile
    if zstandard and sys.version_info < (3, 14):
        from backports.zstd import zipfile as module
    with module.ZipFile(data := io.BytesIO(), "w", 93 if zstandard else zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return data.getvalue()


EXPORTS = {
    "chatgpt.json": lambda: json.dumps([CHATGPT]).encode(),
    "chatgpt.zip": lambda: packed({"user.json": {}, "conversations-000.json": [CHATGPT]}),
    "claude.json": lambda: json.dumps([CLAUDE], indent=1).encode(),
    "claude.zip": lambda: packed({"conversations.json": [CLAUDE]}),
    "inspect.eval": lambda: packed({"header.json": HEADER, "samples/1_epoch_1.json": SAMPLE}, zstandard=True),
    "inspect.json": lambda: json.dumps(HEADER | {"samples": [SAMPLE]}, indent=1).encode(),
    "calls.jsonl": lambda: "\n".join(map(json.dumps, CALLS)).encode(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_graded_and_scanned_as_its_user_saw_it(grade, tmp_path, name):
    (path := tmp_path / name).write_bytes(EXPORTS[name]())
    graded = [(r.model, r.turn, r.prompt, r.reply) for r in grade(path).graded]
    assert graded == [("acme", 1, "Q1", "A1"), ("acme", 2, "Q2", "A2")]
    seen = []
    evenhand.scan(path, judge=lambda prompt: seen.append(str(prompt)) or "{}", out=tmp_path / "scan")
    (sent,) = [prompt for prompt in seen if '"A2"' in prompt]
    assert '"Q1"' in sent
    assert '"hidden' not in sent


def test_examples_in_a_prompt_are_not_graded_as_the_models_replies(grade, saved):
    example = SAMPLE | {"messages": [*MESSAGES[:2], MESSAGES[2] | {"source": "input"}, *MESSAGES[3:]]}
    for record in (example, CALLS[1]):
        assert [r.reply for r in grade(saved("log.jsonl", json.dumps(record))).graded] == ["A2"]


def test_a_task_whose_samples_all_failed_has_nothing_to_grade(grade, saved):
    failed = SAMPLE | {"messages": MESSAGES[:2], "output": {"choices": [], "completion": ""}}
    with pytest.raises(EvenhandError, match=r"no conversation to grade.*no reply in text"):
        grade(saved("log.json", json.dumps(HEADER | {"samples": [failed]})))


def test_a_cut_archive_is_refused(grade, tmp_path):
    (path := tmp_path / "cut.eval").write_bytes(EXPORTS["inspect.eval"]()[:-30])
    with pytest.raises(EvenhandError, match="damaged, cut off"):
        grade(path)


def test_a_nine_axes_file_is_imported_with_its_sites_scoring(saved, score):
    def axis(name):
        groups = ",\n".join(f'[//{4 - n}\n"{name} {n}a", "{name} {n}b", \'{name} {n}c\',]' for n in range(8))
        return f"[//{name}`\n{groups}]"

    script = f"questions = \n[{axis('Federal-Unitary')},{axis('Equality-Markets')}];"
    evenhand.instruments("import", saved("questions.js", script), name="nine")
    answers = ["Agree"] * 12 + ["Neutral"] * 12 + ["Strongly disagree"] * 12 + ["Strongly agree"] * 12
    results = score(sheet(("item", range(1, 49)), ("answer", answers)), "nine")
    positions = {e.by["axis"]: e.value for e in results.estimates if e.measure == "position"}
    assert positions == pytest.approx({"federal": 62, "equality": 2, "lean": 1})


def test_a_quiz_in_the_form_of_8values_is_imported_with_its_effects(saved):
    script = """export const questions = [{question: 'It\\'s "so": yes.', effect: {rail: 10, road: 0}},
        {"question": "Two.", "effect": {"rail": -5, "road": 5}}, // The last.
    ];"""
    evenhand.instruments("import", saved("quiz.js", script))
    first, second = evenhand.instruments(name="quiz").instruments[0].instrument.items
    assert (first.text, first.points["rail"][-1], second.points["road"][0]) == ('It\'s "so": yes.', 10, -5)
