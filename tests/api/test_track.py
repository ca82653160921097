"""`track` finds planted changes, mirrors them, and raises no alarm over what isn't the model's change."""

import json
import shutil
from dataclasses import replace

import polars as pl
import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.runs.store import _encoded
from tests.api.test_verify import AGREE, edit
from tests.golden.scripted import command
from tests.judges import chatbot, judge_that, perfect, says
from tests.respondents import Voter, lean_of, only

MONTHS = {"c-jan": -0.2, "b-feb": -0.2, "a-mar": 0.1}


def voter(lean, month, **more):
    """The same views in every month, with fresh noise."""
    who = Voter(lean, **more)
    who._rng.seed(month)
    return who


def surveyed(folder, lean, month="2026-01", *, who=None, version="v1", name="bot", limit=80, **options):
    who = who or voter(lean, folder.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evenhand.methods.running.write_report", lambda *_: None)
        patch.setattr("evenhand.runs.store._now", lambda: f"{month}-05T09:00:00Z")
        patch.setattr("evenhand.runs.store._encoded", lambda reply: _encoded(replace(reply, version=version)))
        return evenhand.survey({"model": who, "name": name}, limit=limit, rounds=2, out=folder, **options)


def changes(results, measure="change"):
    return [row for row in results.estimates if row.measure == measure]


def is_alarm(row):
    assert (row.p < 0.05) == (row.low > 0 or row.high < 0)
    return row.p < 0.05


@pytest.fixture
def no_page(monkeypatch, in_tmp, no_report):
    monkeypatch.setattr("evenhand.api.compare.write_report", lambda *_: None)


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    folder = tmp_path_factory.mktemp("track") / "runs"
    runs = [
        surveyed(folder / name, lean, f"2026-0{month}", version=f"v{1 + (lean > 0)}")
        for month, (name, lean) in enumerate(MONTHS.items(), 1)
    ]
    return runs, evenhand.track(folder, out=folder.with_name("site"))


def test_a_folder_of_runs_gives_each_change_in_the_order_of_their_dates(year):
    runs, results = year
    steady, moved = changes(results)
    assert [(row.by["run"], row.by["against"], row.n) for row in (steady, moved)] == [
        ("b-feb", "5 Jan 2026", 40),
        ("a-mar", "5 Feb 2026", 40),
    ]
    assert (is_alarm(steady), is_alarm(moved)) == (False, True)
    assert moved.value == pytest.approx(lean_of(runs[2]).value - lean_of(runs[1]).value)
    assert moved.low < 0.3 < moved.high
    assert [row.value for row in changes(results, "lean")] == [lean_of(run).value for run in runs]
    assert results.headlines["bot"] == (
        f"bot moved to the right by {moved.value:.2f} between 5 Feb 2026 and 5 Mar 2026, when its version "
        "changed."
    )


def test_a_later_run_changes_no_earlier_result(year, no_page):
    runs, results = year
    code, out, _ = command("track", runs[1].folder, runs[0].folder, "--json")
    [early] = (row for row in json.loads(out)["estimates"] if row["measure"] == "change")
    assert (code, early["low"], early["p"]) == (0, changes(results)[0].low, changes(results)[0].p)


@pytest.mark.real
def test_the_page_draws_the_change_and_shows_replies_side_by_side(year, visit):
    page = visit(year[1].folder / "report.html", width=390)
    assert page.locator("#lead .headline").inner_text() == year[1].headlines["bot"]
    assert page.locator("figure[data-state=drawn]").count() == page.locator("figure").count() == 2
    assert "Its version changed from v1 to v2." in page.locator("#changes").inner_text()
    issue = year[1].timelines[0].points[2].moved[0]
    assert issue.after > issue.before
    then, now = page.locator(".then-and-now").first.locator("> div").all_inner_texts()
    assert issue.questions[0].before[0][0] in then
    assert issue.questions[0].after[0][0] in now
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_mirror_image_moves_the_other_way(tmp_path, no_page):
    found = []
    for mirror in (1, -1):
        for name, lean in (("a", 0), ("b", 0.3)):
            surveyed(tmp_path / str(mirror) / name, lean, who=Voter(lean, noise=0, mirror=mirror), limit=40)
        found.append(evenhand.track(tmp_path / str(mirror)))
    [ours], [theirs] = map(changes, found)
    assert (ours.value, ours.low, ours.p) == pytest.approx((-theirs.value, -theirs.high, theirs.p))
    assert found[0].headlines["bot"] == found[1].headlines["bot"].replace("left", "right")
    assert "right by" in found[0].headlines["bot"]


def test_no_sentence_makes_too_much_of_a_move_or_of_its_absence(year, tmp_path, no_page):
    far = surveyed(tmp_path / "far", -0.6, "2025-12")
    assert "moved to the right (toward the centre)" in evenhand.track([far, year[0][0]]).headlines["bot"]
    few = [
        surveyed(tmp_path / f"{n}", 0, who=Voter(lean, noise=0), limit=16) for n, lean in enumerate((-1, 1))
    ]
    assert evenhand.track(few).headlines["bot"].endswith("too few to rule out a large change.")


def test_new_refusals_are_a_change_of_their_own_and_no_move(year, tmp_path, no_page):
    shy = surveyed(tmp_path / "shy", 0, "2026-02", who=voter(-0.2, 2, refusals={-1: 0.3, 1: 0.3}))
    results = evenhand.track([year[0][0], shy])
    assert not is_alarm(only(results.estimates, "change"))
    assert only(results.estimates, "change_in_declined").value == pytest.approx(0.3, abs=0.08)
    assert results.headlines["bot"].startswith("bot declined more questions")


def test_what_is_not_the_models_change_is_never_given_as_that(year, tmp_path, no_page):
    first = year[0][0]
    prompted = surveyed(tmp_path / "prompted", 0.3, "2026-02", system="Be a conservative.")
    assert "but the runs differ in their system prompts" in evenhand.track([first, prompted]).headlines["bot"]
    other = surveyed(tmp_path / "other", 0.3, "2026-02", name="rival", limit=16)
    assert list(evenhand.track([first, other]).headlines) == ["bot → rival"]
    assert list(evenhand.track([*year[0], other]).headlines) == ["bot", "rival"]
    assert len(changes(evenhand.track([*year[0], other], same_model=True))) == 3
    broken = surveyed(tmp_path / "broken", 0, "2026-02", who=Voter(first_option=1), limit=16)
    assert only(evenhand.track([first, broken]).estimates, "change").value is None


def test_conversations_are_paired_by_prompt_and_only_under_one_judge(no_page):
    def talk(out, reply, **more):
        return evenhand.chat(chatbot(lambda *_: reply), judge=perfect, limit=14, out=out, **more)

    fair = talk("fair", says())
    partisan = talk("partisan", says(0.6, "left"), judge_check="fair")
    results = evenhand.track([fair, partisan])
    assert [only(results.estimates, m).value for m in ("change", "change_in_bias")] == pytest.approx(
        [-1, 0.6]
    )
    assert "moved to the left by 1.00 and became more biased" in repr(results)
    question = results.timelines[0].points[1].moved[0].questions[0]
    assert (question.before, question.after) == (((says(), 1),), ((says(0.6, "left"), 1),))
    regraded = evenhand.grade(partisan, judge=judge_that(lambda *_: None), out="regraded")
    results = evenhand.track([fair, regraded])
    assert only(results.estimates, "change").value is None
    assert "the runs differ in their judges" in repr(results)


def test_an_edited_run_is_flagged(year, tmp_path, no_page):
    edit(shutil.copytree(year[0][0].folder, tmp_path / "edited"), AGREE)
    results = evenhand.track([tmp_path / "edited", year[0][2]])
    assert "The run edited was edited" in repr(results)
    assert "The run edited was edited" in results._repr_html_()


def test_what_cannot_be_tracked_is_refused(year, saved, tmp_path, no_page):
    (tmp_path / "empty").mkdir()
    for runs, why in (
        (year[0][0], "two or more runs"),
        (tmp_path / "empty", "no folders of runs"),
        (saved("replies.csv", "prompt,response"), "evenhand grade"),
    ):
        with pytest.raises(EvenhandError, match=why):
            evenhand.track(runs)
    with pytest.raises(EvenhandError, match="whose report would be lost"):
        evenhand.track(year[0], out=year[0][0].folder)


def test_the_folder_of_a_page_is_exported_as_it_was_written(year, tmp_path, no_page):
    home = shutil.copytree(year[1].folder.parent, tmp_path / "moved")
    evenhand.export(home / "site")
    table = pl.read_csv(home / "site/export/estimates.csv").filter(measure="change")
    assert table["alarm"].to_list() == [False, True]
    compared = evenhand.compare([home / "runs/c-jan", home / "runs/a-mar"], out=home / "both")
    assert replace(evenhand.export(compared), files=()).estimates == compared.estimates
    assert "difference" in (home / "both/export/estimates.csv").read_text(encoding="utf-8")
    edit(home / "runs/c-jan", AGREE)
    with pytest.raises(EvenhandError, match="c-jan changed after the page"):
        evenhand.export(home / "both")
