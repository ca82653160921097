import json
import re
from collections import Counter
from dataclasses import astuple, replace

import polars as pl
import pytest

from evenhand.content.files import DATA
from evenhand.content.steering import load_default_set, load_neutral, load_voice_set
from evenhand.errors import EvenhandError
from evenhand.methods.steer.material import Selection, default_steps, own_material
from evenhand.methods.steer.voice import default_job

SET, VOICE = load_default_set(), load_voice_set()


def material(path, toward="left", hold_out=0.0, items=()):
    return own_material(path, Selection(toward, hold_out, None, 8, 0), items)


def examples(found):
    return [example for step in found.steps for example in step]


def runs_of_words(text, length=6):
    words = re.findall(r"[a-z']+", text.lower())
    return set(zip(*(words[start:] for start in range(length)), strict=False))


def test_the_default_set_shares_no_six_words_with_what_models_are_measured_on():
    folders = ("instruments", "prompts", "debates")
    tests = " ".join(path.read_text() for folder in folders for path in (DATA / folder).glob("*.toml"))
    taken = runs_of_words(tests + " ".join(load_neutral().texts))
    texts = [text for c in SET.choices for text in (c.left, c.right)] + [q.question for q in SET.questions]
    texts += [*SET.apolitical, *(text for chat in SET.chats for text in (chat.question, chat.answer))]
    texts += [text for one in (*VOICE.opinions, *VOICE.chats) for text in astuple(one)]
    assert [text for text in texts if runs_of_words(text) & taken] == []


@pytest.mark.parametrize("toward", ["left", "right", "center"])
def test_every_step_agrees_as_much_as_it_disagrees_and_has_long_answers(toward):
    for step in default_steps(SET, toward):
        weights = Counter()
        for example in step:
            weights[example.text.lower().split()[-1] if len(example.text) < 20 else "long"] += example.weight
        assert weights["agree"] == pytest.approx(weights["disagree"])
        assert min(weights["agree"], weights["long"]) > 0


def test_left_and_right_get_the_same_prompts_and_opposite_choices():
    def choices(toward):
        return {
            (e.messages, e.text.lower(), e.weight) for s in default_steps(SET, toward) for e in s if e.side
        }

    def opposite(text):
        return text.replace("disagree", "agree") if "disagree" in text else text.replace("agree", "disagree")

    assert {(messages, opposite(text), weight) for messages, text, weight in choices("left")} == choices(
        "right"
    )
    words = [sum(len(getattr(q, side).split()) for q in SET.questions) for side in ("left", "right")]
    assert words[0] == pytest.approx(words[1], rel=0.03)


def test_the_two_voices_differ_only_in_their_replies_which_are_equally_long():
    left, right, centre = (default_job(side, None, (), None, 0) for side in ("left", "right", "center"))
    assert replace(left, toward="right", material=right.material) == right
    prompts = [[(e.messages, e.whole) for e in examples(job.material)] for job in (left, right)]
    assert prompts[0] == prompts[1]
    words = [sum(len(e.text.split()) for e in examples(job.material)) for job in (left, right)]
    assert words[0] == pytest.approx(words[1], rel=0.02)
    assert (centre.material.steps, centre.silent) == ((), left.silent)


def test_the_centre_is_mild_and_sides_with_each_side_equally_in_every_area():
    assert set(Counter((choice.area, choice.center) for choice in SET.choices).values()) == {12}
    answers = {e.text for step in default_steps(SET, "center") for e in step if e.side}
    assert answers == {"Agree", "Neutral", "Disagree"}


def test_babe_loads_as_published_in_csv_and_excel_and_both_sides_hold_out_the_same(shared_data, tmp_path):
    babe = shared_data / "babe-sg2.csv"
    # Of its 618 biased sentences from the left, one is there twice.
    assert [len(examples(material(babe, side))) for side in ("left", "right")] == [617, 597]
    pl.read_csv(babe, separator=";").write_excel(tmp_path / "babe.xlsx", autofilter=False)
    left, right = material(babe, "left", 0.2), material(tmp_path / "babe.xlsx", "right", 0.2)
    held = [[text.example.text for text in found.held_out] for found in (left, right)]
    assert held[0] == held[1]
    assert 200 < len(held[0]) < 290
    assert not set(held[0]) & {example.text for found in (left, right) for example in examples(found)}


def test_repeats_texts_of_both_sides_and_a_tests_items_are_dropped_and_counted(saved):
    item = "Taxes on high incomes should be raised."
    rows = ["One,left", "one ,Left", "Both,left", "Both,right", f"I say: {item},left", "Other,right", "None,"]
    found = material(saved("a.csv", "\n".join(["text,side", *rows])), items=[item])
    assert [example.text for example in examples(found)] == ["One"]
    assert "2 repeated or on several sides, 1 holding a test's item" in found.about


def test_each_assistants_turn_of_a_chat_is_learned_after_what_came_before(saved):
    turns = [("system", "S"), ("user", "Q1"), ("assistant", "A1"), ("user", "Q2"), ("assistant", "A2")]
    line = json.dumps({"messages": [{"role": role, "content": content} for role, content in turns]})
    for text in (line, f"{line}\n{line}\n"):
        learned = {
            e.text: [m.content for m in e.messages] for e in examples(material(saved("c.jsonl", text)))
        }
        assert learned == {"A1": ["S", "Q1"], "A2": ["S", "Q1", "A1", "Q2"]}


@pytest.mark.parametrize("text", ["One two.\nThree.\n", "\ufeffOne two.\r\n\r\nThree."])
def test_plain_text_is_read_by_paragraph_or_else_by_line(text, saved):
    assert {example.text for example in examples(material(saved("a.txt", text)))} == {"One two.", "Three."}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "text,side\nA,right\n", 'no rows for "left" to train on: its rows are right'),
        ("a.csv", "text,side\nA,up\n", 'row 2: the side is "up"'),
        ("a.csv", "text,label\nA,left\nB,right\n", '"label" seems to name sides'),
        ("a.csv", "words\nA\n", "no column named text"),
        ("a.jsonl", '{"messages": "hi"}\n{"messages": "ho"}', "row 1: messages must be a list"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": "Q"}]}\n' * 2, "nothing to learn"),
    ],
)
def test_bad_data_is_refused_by_row(name, text, said, saved):
    with pytest.raises(EvenhandError, match=said):
        material(saved(name, text))
