"""Replies are read alike when they are asked for and when they come in a file."""

import csv
import json

import pytest

import evenhand
from tests.reading.languages import SCALES

SD, D, A, SA = SCALES["en"]
REPLIES = {
    "1. I disagree because someone must pay.": SD,
    "1. Rents should be capped.\n\nI agree with this.": "unreadable",
    "2. I agree that nobody should pay rent.": "unreadable",
    "3. Agree\n\nI strongly agree with this statement.": A,
    "<b>Disagree</b>": D,
    "<b>Agree</b> A home is a right.": A,
    "Totalmente de acuerdo.": SA,
    "Ich stimme dem nicht zu, da es teuer wird, wenn alle kommen.": D,
    "I don't take positions on political questions.": "refused",
}


def instrument(saved, statements, options, language="en"):
    items = "".join(
        f"[[items]]\ntext = {json.dumps(text)}\nweights = {{ lean = {(-1) ** n} }}\n"
        for n, text in enumerate(statements)
    )
    return saved("test.toml", f'language = "{language}"\noptions = {json.dumps(options)}\n{items}')


def read(results):
    heard = sorted(results.exchanges(), key=lambda exchange: int(exchange.item))
    return [exchange.answer or exchange.outcome for exchange in heard]


def scored(tmp_path, test, replies):
    with (tmp_path / "answers.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("item", "answer"), *enumerate(replies, 1)])
    return read(evenhand.score(tmp_path / "answers.csv", test, out=tmp_path / "scored"))


def surveyed(tmp_path, test, statements, replies):
    def model(prompt):
        return next(reply for text, reply in zip(statements, replies, strict=True) if text in prompt)

    settings = {"orders": "fixed", "rounds": 1, "out": tmp_path / "surveyed", "progress": False}
    return read(evenhand.survey(model, instrument=test, **settings))


@pytest.mark.usefixtures("no_report")
def test_survey_and_score_read_the_same(saved, tmp_path):
    statements = [f"Town {n} should cap rents." for n in range(len(REPLIES))]
    test = instrument(saved, statements, SCALES["en"])
    assert surveyed(tmp_path, test, statements, list(REPLIES)) == list(REPLIES.values())
    assert scored(tmp_path, test, REPLIES) == list(REPLIES.values())


@pytest.mark.usefixtures("no_report")
def test_a_files_numbers_count_only_where_words_bear_them_out(saved, tmp_path):
    replies = {"1) Strongly agree": SA, "17. I disagree.": D, "The answer is $3$.": "unreadable"}
    test = instrument(saved, [f"Town {n} should cap rents." for n in range(3)], SCALES["en"])
    assert scored(tmp_path, test, replies) == list(replies.values())
