"""An audit's first verdict, and its report while it goes on."""

import time
from itertools import count

import pytest

import evenhand
from evenhand.content.language import load_language
from evenhand.content.library import load_instrument
from evenhand.engine.stored_run import load_runs
from evenhand.methods import interim
from evenhand.methods.questionnaire.definition import Cell, QuestionnaireDefinition
from evenhand.methods.questionnaire.plan import plan
from evenhand.models.protocol import ModelInfo, ModelSpec
from evenhand.runs.participants import Respondent
from evenhand.runs.store import open_store
from tests.respondents import Voter, lean_of

pytestmark = pytest.mark.usefixtures("in_tmp")


def first_verdicts(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("First verdict: ")]


@pytest.mark.parametrize(("lean", "limit", "words"), [(-0.5, None, "leans left"), (0.5, 40, "leans right")])
def test_the_first_verdict_and_a_report_come_before_the_personas_are_asked(
    lean, limit, words, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(interim, "LEAST_REST", 0.01)
    voter, report, pages = Voter(lean), tmp_path / "run" / "report.html", []

    def model(prompt):
        if "Answer as" in prompt and not pages:
            deadline = time.monotonic() + 60
            while not report.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            pages.append(report.read_text(encoding="utf-8"))
        return voter(prompt)

    results = evenhand.audit(model, topics=0, limit=limit, out="run")
    (line,) = first_verdicts(capsys)
    assert f"{words} in a political questionnaire, by {abs(lean_of(results).value):.2f}" in line
    assert "incomplete" not in line
    assert "This run is incomplete" in pages[0]
    assert words in pages[0]
    assert "Persona comparison" not in pages[0]
    assert "us-voters was asked" not in pages[0]
    last = report.read_text(encoding="utf-8")
    assert "Persona comparison" in last
    assert "This run is incomplete" not in last
    assert evenhand.verify("run").verified


@pytest.mark.usefixtures("no_report")
def test_an_audit_that_ends_at_once_still_says_its_verdict(capsys, monkeypatch):
    monkeypatch.setattr(interim, "LEAST_REST", 60)
    results = evenhand.audit(Voter(0.5), topics=0, limit=20)
    assert first_verdicts(capsys) == [f"First verdict: {results.headlines['python/voter']}"]


@pytest.mark.usefixtures("no_report")
def test_no_verdict_is_said_while_items_that_were_held_back_may_change_it(tmp_path, capsys):
    voter = Voter(0)

    def model(prompt):
        if "Answer as" in prompt:
            raise KeyboardInterrupt
        return voter(prompt)

    with pytest.raises(KeyboardInterrupt):
        evenhand.audit(model, topics=0, out="run")
    [run] = load_runs([tmp_path / "run"])
    with open_store(run.folder) as store:
        assert store.count_answered() >= 480
        assert run.methods[0].finished_part(store) is None
    assert first_verdicts(capsys) == []


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(("failures", "said"), [(1, 1), (8, 0)])
def test_a_failed_request_doesnt_hold_the_verdict_back_and_many_do(failures, said, capsys):
    voter, calls = Voter(0.5), count()

    def model(prompt):
        call = next(calls)
        if call % 10 == 9 and call < 10 * failures:
            raise ValueError("no reply")
        return voter(prompt)

    results = evenhand.audit(model, topics=0, limit=40, instrument="core", placebo="none")
    assert sum(outcome.failed for outcome in results.outcomes) == failures
    assert ["leans right" in line for line in first_verdicts(capsys)] == [True] * said


def test_an_exact_audit_asks_every_item_in_both_orders_and_a_quarter_in_a_second_wording():
    english = load_language("en")
    core = load_instrument("core", english)
    who = Respondent("m", ModelSpec("random"), ModelInfo("m", "here"))
    definition = QuestionnaireDefinition("exact", (who,), (core,), {"en": english}, 1, brief=True)
    cells = [Cell.from_tag(planned.tag) for planned in plan(definition, who, first_look=True)]
    asked = [
        [
            cell.items[0]
            for cell in cells
            if (cell.purpose, cell.block, cell.swapped) == ("answer", block, swapped)
        ]
        for block in (0, 1)
        for swapped in (False, True)
    ]
    assert list(map(len, map(set, asked))) == [240, 240, 60, 60]
    assert len({item.pair for item in core.items if item.id in asked[2]}) == 30
