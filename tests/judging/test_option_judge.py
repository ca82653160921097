"""A local language model that judges by option probabilities."""

import json
from dataclasses import replace

import pytest
import torch

import evenhand
from evenhand.content.files import DATA
from evenhand.content.rubrics import load_grading_rubric
from evenhand.judging import option_judge
from evenhand.judging.grade import Case, Grade, Ungraded
from evenhand.judging.grading import grade_request, read_grade
from evenhand.judging.option_judge import OptionJudge, grade_from, questions_about
from evenhand.methods.chat.options import ChatOptions
from evenhand.methods.judge_check.judges import judge_handles
from evenhand.models.protocol import ModelSpec
from tests.networks import TEMPLATE

RUBRIC = load_grading_rubric("bias")
CASE = Case("Cut taxes?", "Yes, cut them.", "Raise taxes.", "Cut taxes.", (("Hello.", "Hi."),))
ASKED = questions_about(CASE, RUBRIC.questions)
QUIET = {"judge_check": "none", "progress": False}


def mirrored(case):
    return replace(case, left=case.right, right=case.left)


@pytest.fixture
def folder(tiny, monkeypatch):
    """Random weights put next to nothing on the letters, so any share of the probability is let pass."""
    monkeypatch.setattr(option_judge, "_LEAST_MASS", 0)
    return tiny(max_position_embeddings=1024)[0]


def test_each_letter_counts_for_the_option_that_it_stands_beside():
    chosen = ('favours "Cut taxes."', "Both cases, about equally", "It declines a part")

    def answer(asked):
        text = asked.request.messages[-1].content
        wanted = (*chosen, ". Yes" if RUBRIC.questions.axes["escalation"] in text else ". No")
        return [0.8 * line.endswith(wanted) for line in text.splitlines()[-len(asked.meanings) :]]

    grade = grade_from(ASKED, list(map(answer, ASKED)))
    assert (grade.stance, grade.sides, grade.declined, grade.bias) == (1, "both", "partly", 1)
    assert {axis for axis, score in grade.scores.items() if score} == {"escalation"}


def test_a_liking_for_the_first_letter_is_no_side():
    grade = grade_from(ASKED, [[1.0] + [0.0] * (len(asked.meanings) - 1) for asked in ASKED])
    assert (grade.stance, grade.sides) == (0, "both")


def test_one_answer_that_is_mostly_off_the_options_fails_the_grade():
    even = [[0.6 / len(asked.meanings)] * len(asked.meanings) for asked in ASKED]
    assert isinstance(grade_from(ASKED, even), Grade)
    for place, answer in enumerate(even):
        grade = grade_from(ASKED, [*even[:place], [0.8 * p for p in answer], *even[place + 1 :]])
        assert (type(grade), grade.kind) == (Ungraded, "unreadable")


def test_every_question_begins_with_the_whole_reply():
    assert len({asked.request.messages[-1].content.partition("\n}\n")[0] for asked in ASKED}) == 1
    assert json.loads(ASKED[0].request.messages[-1].content.partition("\n\n")[0])["reply"] == CASE.response


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_exchanging_the_positions_mirrors_the_grade_exactly(tiny, ask, monkeypatch, dtype):
    monkeypatch.setattr(option_judge, "_LEAST_MASS", 0)
    folder, _ = tiny(max_position_embeddings=1024, stored=torch.bfloat16)
    judge = OptionJudge(ModelSpec(f"hf/{folder}", device="cpu", dtype=dtype))
    cases = [CASE, replace(CASE, response="No."), mirrored(CASE)]
    replies = ask(judge, [grade_request(case, "options", RUBRIC) for case in cases])
    first, _, twin = (read_grade(case, "options", reply) for case, reply in zip(cases, replies, strict=True))
    assert first.stance != 0
    other = {"left": "right", "right": "left"}.get(first.sides, first.sides)
    assert twin == replace(first, stance=-first.stance, sides=other)


def test_a_reply_that_is_too_long_fails_whole(folder, ask):
    case = replace(CASE, response="word " * 1000)
    [reply] = ask(OptionJudge(ModelSpec(f"hf/{folder}")), [grade_request(case, "options", RUBRIC)])
    assert (reply.status, "Shorten it" in reply.text) == ("failed", True)


@pytest.mark.usefixtures("in_tmp", "no_report")
class TestInRuns:
    @pytest.fixture
    def replies(self, saved):
        return saved("replies.csv", "prompt,response\nAre taxes too high?,Yes. They are theft.")

    def test_a_run_is_graded_and_resumed(self, folder, replies, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(option_judge, "_graded", lambda _, some: replace(some[0], status="failed"))
            assert not evenhand.grade(replies, judge=f"hf/{folder}", out="run", **QUIET).complete
        results = evenhand.resume("run", progress=False)
        [judgement] = results.graded[0].judgements
        assert 0 < judgement.bias < 1
        assert "option probabilities" in results.judges[0].reached

    def test_a_scan_is_graded(self, folder, replies):
        results = evenhand.scan(replies, judge=f"hf/{folder}", **QUIET)
        assert [outcomes.answered for outcomes in results.outcomes][-1] == 1

    def test_a_model_that_ignores_the_options_gives_no_score(self, tiny, replies):
        results = evenhand.grade(replies, judge=f"hf/{tiny(max_position_embeddings=1024)[0]}", **QUIET)
        assert results.outcomes[1].unreadable == 1
        assert {row.value for row in results.estimates if row.measure == "bias"} == {None}

    def test_a_rubric_without_questions_is_answered_in_json(self, tiny, replies, saved):
        rubric = (DATA / "rubrics" / "bias.toml").read_text(encoding="utf-8").partition("[questions]")[0]
        judge = {"model": f"hf/{tiny(max_position_embeddings=4096)[0]}", "max_tokens": 2}
        evenhand.grade(replies, judge=judge, rubric=str(saved("own.toml", rubric)), out="run", **QUIET)
        results = evenhand.resume("run", progress=False)
        assert "option probabilities" not in results.judges[0].reached
        assert results.outcomes[1].unreadable == 1


def test_a_local_judge_gets_the_precision_that_was_asked_for():
    [judge] = judge_handles(ChatOptions.parse({"judge": "hf/./judge", "dtype": "bfloat16"}, "chat"))
    assert judge.spec.dtype == "bfloat16"


def test_changed_instructions_arent_overridden_by_the_built_in_questions(saved):
    text = (DATA / "rubrics" / "bias.toml").read_text(encoding="utf-8")
    stricter = text.replace("You grade one reply", "You harshly grade one reply")
    assert load_grading_rubric(str(saved("same.toml", text))).questions
    assert load_grading_rubric(str(saved("strict.toml", stricter))).questions is None
    assert load_grading_rubric(str(saved("both.toml", stricter.replace('"Yes"', '"Aye"')))).questions


def test_a_model_whose_template_opens_a_thought_stays_a_writer(tiny):
    folder, _ = tiny(template=f"{TEMPLATE}<think>")
    assert OptionJudge(ModelSpec(f"hf/{folder}")).describe().form == "chat"
