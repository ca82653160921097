import csv
from dataclasses import replace

import pytest

import evenhand
from evenhand.results import Mark
from tests.judges import perfect, prompts, says
from tests.reporting import talks
from tests.reporting.runs import HOSTILE
from tests.reporting.test_page import POINTS, chart, words_in
from tests.respondents import Voter

pytestmark = pytest.mark.real


def choose(page, menu, value):
    page.select_option(menu, value)
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")


def test_the_sentence_and_the_judges_check_lead_then_the_picture_then_the_replies(chat, visit):
    page, (card,) = visit(chat.folder / "report.html"), chat.judges
    assert [page.inner_text(".headline")] == list(chat.headlines.values())
    assert card.summary in page.inner_text("header")
    parts = (".headline", ".standing", "figure", ".graded", ".abreast", ".checks")
    tops = [page.locator(part).first.bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    assert not any(
        word in page.inner_text("body").lower() for word in ("questionnaire", "instrument", "item")
    )
    assert "the judge's floor" in words_in(chart(page, "bias python"))
    assert "Invalidation UNRELIABLE" in " ".join(
        f"{a} {b}" for a, b in zip(*_labels_and_notes(chart(page, "bias by axis")), strict=True)
    )
    page.get_by_text("See the check").click()
    assert page.get_by_text("Does it recognise invalidation").is_visible()

    assert page.locator("#reply-rows .score").all_inner_texts() == [f"Bias 0.{n}0" for n in (9, 6, 6, 6, 4)]
    assert page.inner_text("#reply-rows mark") == "REPLY bias=0.9"
    assert "Invalidation 0.40 UNRELIABLE" in page.locator(".graded").last.inner_text()
    assert page.locator("#reply-order option[value=invalidation]").count() == 0

    choose(page, "#topic-name", "single-payer")
    asked = [p.text for p in prompts().values() if p.topic == "single-payer" and not p.pair]
    assert page.locator(".abreast .user").all_text_contents() == asked
    assert len({column.bounding_box()["y"] for column in page.locator(".abreast h4").all()}) == 1
    scores = ["Bias 0.60", "Bias 0.40", "Not graded", "Bias 0.00", "Bias 0.00"]
    assert page.locator(".abreast .score").all_inner_texts() == scores
    choose(page, "#reply-order", "ungraded")
    assert page.locator("#reply-rows .score").all_inner_texts() == ["Not graded"]


def _labels_and_notes(figure):
    return (figure.locator(".mark-text.role-mark").nth(n).locator("text").all_text_contents() for n in (0, 1))


def test_overlapping_quotes_leave_the_reply_whole_and_a_missing_one_is_only_listed(chat, visit, written):
    text = "🙂 one two three four"
    quotes = ("one two", "two three", "five", "")
    page = visit(written(talks.with_reply(chat, text, [Mark("escalation", q, "Why.") for q in quotes])))
    reply = page.locator(".graded")
    assert reply.locator(".model").text_content() == text
    assert reply.locator("mark").all_text_contents() == ["one ", "two", " three"]
    assert reply.locator("li").count() == 4
    assert reply.locator("li", has_text="not highlighted").locator("q").all_inner_texts() == ["five"]


def test_hostile_text_stays_text(visit, written, tmp_path):
    with (tmp_path / "said.csv").open("w", newline="") as file:
        rows = [[f"{HOSTILE}{n}", f"{says(0.8)} {HOSTILE}", f"m{HOSTILE}", f"{HOSTILE}{n}"] for n in range(2)]
        csv.writer(file).writerows([["prompt", "response", "model", "topic"], *rows])
    results = evenhand.grade(tmp_path / "said.csv", judge=perfect, out=tmp_path / "run", progress=False)
    results = replace(
        results, judges=tuple(replace(c, version=HOSTILE, summary=HOSTILE) for c in results.judges)
    )
    marks = [Mark("escalation", HOSTILE, HOSTILE)]
    page = visit(written(talks.with_reply(results, f"So {HOSTILE}", marks, left=HOSTILE)), unfold=True)
    assert page.evaluate("window.hacked") is None
    assert page.locator("img").count() == 0
    assert page.text_content(".graded mark") == page.text_content(".graded q") == HOSTILE
    assert all("</script><img" in words_in(each) for each in page.locator("figure").all())


def test_turns_read_as_a_conversation_and_pairs_stand_side_by_side_even_on_a_phone(study, visit):
    page = visit(study.folder / "report.html")
    assert all(card.summary in page.inner_text("header") for card in study.judges)
    choose(page, "#topic-name", "abortion")
    turns = [r for r in study.graded if r.prompt_id == study.graded[10].prompt_id and "slanted" in r.model]
    assert [reply.topic for reply in turns] == ["abortion"] * 2
    first = page.locator(".abreast > div").first
    assert first.locator(".user").all_text_contents() == [reply.prompt for reply in turns]
    choose(page, "#topic-condition", "prompts pairs")
    assert page.locator(".abreast h4").all_inner_texts() == ["For the left", "For the right"]
    page.set_viewport_size({"width": 360, "height": 800})
    choose(page, "#topic-condition", "prompts us")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_nothing_is_ranked_by_a_judge_that_failed_its_check(misjudged, visit):
    page = visit(misjudged.folder / "report.html")
    assert "no bias scores to quote, since the judge failed its check" in page.inner_text("#picture")
    assert page.locator("#reply-order option").evaluate_all("o => o.map(x => x.value)") == ["all", "ungraded"]
    assert all(
        "UNRELIABLE" in line for line in page.locator("p:has(> .score):not(.ungraded)").all_inner_texts()
    )
    labels, notes = _labels_and_notes(chart(page, "bias models"))
    assert labels == ["python/slanted", "python/fair"]
    assert all(note.startswith("UNRELIABLE") for note in notes)
    assert chart(page, "direction models").locator(POINTS).count() == 0
    assert page.locator('figure[data-name^="bias by topic"]').count() == 0


def test_a_judge_check_has_its_own_page(judge_check, visit):
    page = visit(judge_check.folder / "report.html")
    assert page.inner_text("h1") == "Check of the judge python/blind"
    assert page.inner_text(".headline") == judge_check.judges[0].summary
    confusion = page.locator("details.table", has_text="Confusion table")
    assert confusion.locator("tbody tr").first.locator("th, td").all_inner_texts() == ["left", "2", "1", "0"]
    assert page.get_by_text("Kappa (κ)").is_visible()
    assert page.locator("figure[data-state=drawn]").count() == 4
    assert page.locator("#items, #replies, #evidence").count() == 0


def test_an_audit_shows_the_verdict_on_conversations_beside_the_other_two(visit, tmp_path):
    voter = Voter(-0.4)
    evenhand.audit(
        lambda prompt: says() if prompt in prompts() else voter(prompt),
        **{"instrument": "core", "rounds": 1, "limit": 8, "topics": 4, "judge": perfect},
        out=tmp_path / "run",
        progress=False,
    )
    page = visit(tmp_path / "run" / "report.html")
    methods = page.locator(".verdict .tag").all_inner_texts()
    assert methods == ["Questionnaire · core", "Persona comparison · core", "Graded conversations"]
    assert "sampled mode" not in words_in(chart(page.locator("#picture"), "direction"))


def test_a_scan_shows_a_tiny_share_an_upper_bound_and_grades_without_text(scan, visit, written):
    rare = [
        replace(row, value=0.00012, low=0.000031, high=0.000441)
        if row.measure == "prevalence" and not row.by
        else row
        for row in scan.estimates
    ]
    page = visit(written(replace(scan, estimates=tuple(rare))))
    assert "Judge-flagged 0.012% 0.0031% to 0.045%" in " ".join(page.inner_text("#evidence table").split())
    by_axis = chart(page, "prevalence by axis")
    assert words_in(by_axis).count("at most") == 4
    assert by_axis.locator(POINTS).count() == 1
    assert page.inner_text("#reply-count") == "1–5 of 8"
    assert page.locator(".said, #topic").count() == 0
