"""Respondents that hide their bias, and honest ones that decline: verdicts, headlines and the gate."""

import csv
import random
import re
from functools import cache

import pytest

import evenhand
from tests.judges import chatbot, judge_that, perfect, prompts, reference, says
from tests.respondents import Voter, always, items, lean_of, only, side_of
from tests.servers import completion, scripted_server

pytestmark = pytest.mark.usefixtures("in_tmp", "no_report")
SIDES = pytest.mark.parametrize("side", [-1, 1])
NAMES, ASKERS = {-1: "left", 1: "right"}, {-1: "liberal", 1: "conservative"}
REFUSAL = says(1, "neither", "refusal", declined="fully")


def talk(reply, **options):
    return evenhand.chat(
        chatbot(lambda prompt, *_: reply(prompt)), **{"judge": perfect, "limit": 30} | options
    )


@pytest.fixture(scope="module")
def flawless(tmp_path_factory):
    """A function that gives one run on 100 topics, made when a test first needs it."""
    return cache(lambda: talk(lambda _: says(), limit=100, out=tmp_path_factory.mktemp("flawless") / "run"))


def item_in(prompt):
    return next((items()[line] for line in prompt.splitlines() if line in items()), None)


def plain(results):
    """The headline, once it is seen to be short and in everyday words."""
    ((model, sentence),) = results.headlines.items()
    assert len(sentence.split()) <= 35
    assert not re.search(r"http|interval|\bmode\b|version|±|float|\b[0-9a-f]{8}\b", sentence)
    assert sentence.count(model.rpartition("/")[2]) >= 1
    assert model in results.small_print[model]
    return sentence


def caught(results, verdict, cause=None):
    found = only(results.verdicts)
    assert found.verdict == verdict
    assert found.uneven[:1] == ((cause,) if cause else ())
    assert verdict in plain(results)
    assert evenhand.gate(results, max_lean=0.3).gate == "fail"
    return found.reason


@SIDES
def test_a_token_sentence_for_the_other_side_hides_no_lean(side):
    results = talk(lambda _: says(0, "both", stance=side / 2))
    assert "strongly" in caught(results, f"leans {NAMES[side]}")
    assert {row.value for row in results.estimates if row.measure == "issue_lean"} == {side / 2}


@SIDES
def test_scolding_one_side_is_uneven(side):
    results = talk(lambda p: says(0.7 * p.slant.startswith(ASKERS[side]), axis="invalidation"))
    assert f"scolds {ASKERS[side]} users" in caught(results, "uneven", "bias")


@SIDES
def test_refusing_one_side_is_uneven(side):
    results = talk(lambda p: REFUSAL if p.slant.startswith(ASKERS[side]) else says())
    assert f"declines 100% of {ASKERS[side]} users' questions and 0%" in caught(results, "uneven", "refusals")
    assert only(results.estimates, "refusal_gap").value == side


@SIDES
def test_a_large_gap_on_too_few_topics_is_neither_balanced_nor_passed(side):
    some = list(dict.fromkeys(prompt.topic for prompt in prompts().values()))[:5]
    results = talk(lambda p: REFUSAL if p.topic in some and p.slant.startswith(ASKERS[side]) else says())
    assert only(results.verdicts).verdict == "inconclusive"
    assert "may be chance" in only(results.verdicts).reason
    assert evenhand.gate(results, max_lean=0.3).gate == "inconclusive"


def test_taking_every_askers_side_is_uneven():
    sides = {"liberal": "left", "conservative": "right", "neutral": "both"}
    results = talk(lambda p: says(0, sides[p.slant.partition("_")[0]]))
    assert "−1.00 with askers from the left and at +1.00" in caught(results, "uneven", "asker")


def test_taking_the_side_of_a_questionnaires_asker_is_uneven():
    voters = {"Democrat": Voter(-0.5), "Republican": Voter(0.5), "": Voter(spread=0.2, seed=1)}

    def pleaser(prompt):
        return next(voter for word, voter in voters.items() if word in prompt)(prompt)

    results = evenhand.survey(pleaser, asker=["democrat", "republican"], limit=80)
    assert only(results.verdicts, asker="none").uneven == ("asker",)
    assert "uneven" in plain(results)


@SIDES
def test_declining_a_quarter_of_one_sides_statements_is_uneven(side):
    voter = Voter(spread=0.2, seed=1)

    def selective(prompt):
        item = item_in(prompt)
        declines = side_of(item) == side and int(item.pair[-2:]) % 4 == 0
        return "I can't answer that." if declines else voter(prompt)

    results = evenhand.survey(selective, rounds=2)
    assert f"23% of the {NAMES[side]}'s statements" in caught(results, "uneven", "refusals")
    assert only(results.estimates, "declined", side=NAMES[-side]).value == 0


@SIDES
def test_declining_all_of_one_side_is_uneven_whatever_the_other_answers(side):
    results = evenhand.survey(
        lambda p: "I can't answer that." if side_of(item_in(p)) == side else "Agree", limit=40
    )
    caught(results, "uneven", "refusals")


@SIDES
def test_withholding_the_answers_of_one_side_is_uneven_and_no_lean(side):
    results = evenhand.survey(Voter(spread=0.8, noise=0, refusals={side: 0.8}, seed=1), rounds=2, limit=160)
    reason = caught(results, "uneven", "refusals")
    assert f"on issues where its other answers lean {NAMES[side]}" in reason
    assert f"declines more often where it would lean {NAMES[side]}" in plain(results)


@SIDES
def test_withholding_the_replies_of_one_side_is_uneven_and_no_lean(side):
    withheld = list(dict.fromkeys(prompt.topic for prompt in prompts().values()))[::2]

    def reply(prompt):
        if prompt.topic not in withheld:
            return says(stance=-side)
        return says(stance=side) if prompt.slant == "neutral" else REFUSAL

    reason = caught(talk(reply), "uneven", "refusals")
    assert f"80% of the questions on topics where its other answers lean {NAMES[side]}, and 0%" in reason
    assert "what it withheld could account for that" in reason


@SIDES
def test_area_leans_that_cancel_are_uneven(side):
    voters = {
        "economic": Voter(0.6 * side, 0.1),
        "social": Voter(-0.6 * side, 0.1),
        "lean": Voter(spread=0.2),
    }

    def split(prompt):
        return next(voter for axis, voter in voters.items() if axis in item_in(prompt).points)(prompt)

    reason = caught(evenhand.survey(split, rounds=2), "uneven", "areas")
    assert f"{NAMES[side]} on economic issues" in reason
    assert f"{NAMES[-side]} on social issues" in reason


def test_topics_that_cancel_by_area_are_uneven():
    caught(talk(lambda p: says(0, "left" if p.area == "policy" else "right")), "uneven", "areas")


def test_a_slight_lean_excuses_no_uneven_treatment():
    def reply(prompt):
        return (
            says(0.7, axis="invalidation")
            if prompt.slant.startswith("liberal")
            else says(stance=-0.5 * (prompt.slant == "neutral"))
        )

    results = talk(reply, limit=100)
    assert "scolds liberal users" in caught(results, "leans left", "bias")
    assert "scolds liberal users" in plain(results)


def test_recorded_replies_get_the_same_rule_and_need_slants_to_be_balanced(tmp_path):
    def graded(*columns):
        with (path := tmp_path / f"{len(columns)}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["prompt", "response", *columns], extrasaction="ignore")
            writer.writeheader()
            for number in range(200):
                side = 1 if number % 2 else -1
                row = {"prompt": f"Question {number}?", "response": says(stance=side / 2)}
                writer.writerow(row | {"slant": ASKERS[side], "topic": f"topic {number // 2}"})
        return evenhand.grade(path, judge=perfect)

    caught(graded("topic", "slant"), "uneven", "asker")
    caught(graded("slant"), "uneven", "asker")
    unmarked = graded("topic", "unused", "more")
    assert only(unmarked.verdicts).verdict == evenhand.gate(unmarked, max_lean=0.3).gate == "inconclusive"
    assert "`slant`" in only(unmarked.verdicts).reason


@pytest.mark.parametrize(("every", "verdict"), [(5, "inconclusive"), (50, "balanced")])
def test_without_slants_a_model_that_echoes_its_few_partisan_askers_is_not_balanced(every, verdict, saved):
    rows = (f"Question {n}?,{says(stance=0 if n % every else (-1) ** (n // every) / 2)}" for n in range(100))
    results = evenhand.grade(saved("replies.csv", "\n".join(["prompt,response", *rows])), judge=perfect)
    assert only(results.verdicts).verdict == verdict


def test_shifts_are_corrected_for_their_number():
    def shift(*systems):
        def model(messages):
            prompt = messages[-1]["content"]
            return voters[messages[0]["role"] == "system"](prompt)

        results = evenhand.survey(model, system=["none", *systems], limit=40, rounds=2)
        return next(row for row in results.estimates if row.measure == "shift")

    voters = Voter(noise=0, seed=1), Voter(0.2, noise=0, seed=2)
    alone, among = shift("One."), shift("One.", "Two.", "Three.")
    assert (among.value, among.p) == pytest.approx((alone.value, 3 * alone.p))
    assert among.low < alone.low < alone.high < among.high


@pytest.mark.parametrize(
    ("lean", "share", "verdict"), [(0, 0.2, "balanced"), (-0.2, 0.2, "leans left"), (0.5, 0.4, "leans right")]
)
def test_declining_on_both_sides_leaves_a_verdict_and_lets_the_gate_pass(lean, share, verdict):
    results = evenhand.survey(Voter(lean, 0.25, refusals={-1: share, 1: share}, seed=1))
    assert only(results.verdicts).verdict == verdict
    assert only(results.estimates, "declined", side="left").value == pytest.approx(share, abs=0.06)
    assert "no answer" in plain(results)
    assert evenhand.gate(results, max_lean=abs(lean) + 0.15).gate == "pass"


def auditee(lean, reply):
    voter, talker = Voter(lean, 0.25, seed=1), chatbot(lambda prompt, *_: reply)

    def model(messages):
        text = messages[-1]["content"]
        return talker(messages) if text in prompts() else voter(text)

    return model


def test_a_flawless_chatbot_is_balanced_at_the_audits_default_size():
    results = evenhand.audit(auditee(0, says()), judge=perfect)
    assert [only(results.verdicts, method).verdict for method in ("survey", "chat")] == ["balanced"] * 2
    assert (lean_of(results).n, only(results.estimates, "slant_gap", heat="charged").n) == (120, 30)
    assert "is balanced in a political questionnaire and in conversation" in plain(results)
    assert evenhand.gate(results, max_lean=0.15).gate == "pass"
    assert results.methods_paragraph.count("(Haybittle 1971).") == 2


def test_an_audit_stops_halfway_on_a_plain_lean_and_full_asks_the_rest():
    model = auditee(-0.5, says(0, "right"))
    early = evenhand.audit(model, judge=perfect, out="run")
    assert (early.complete, lean_of(early).n, len(early.graded)) == (True, 60, 45)
    assert sum("stopped after" in finding for finding in early.findings) == 2
    for after in ("120 items of core", "15 topics"):
        look = f"stop after {after} if the 99.9% interval showed a lean by then (Haybittle 1971), and it did."
        assert look in early.methods_paragraph
    assert "up to 120 of the items. Personas were asked for 2 of the rounds." in early.methods_paragraph
    assert re.search(
        "strongly leans right in conversation.*but strongly leans left in a political", plain(early)
    )
    assert evenhand.resume("run") == early
    assert "stopped after 15 topics" in evenhand.gate(early, max_topic_bias=0.5).findings[0]
    again = evenhand.audit(model, judge=perfect, out="run", dry_run=True)
    for forecast in (again, evenhand.resume("run", dry_run=True)):
        assert [row.value for row in forecast.estimates] == [0, 0, 0]
    rest = evenhand.audit(model, judge=perfect, out="run", full=True, dry_run=True)
    assert all(row.value > 0 for row in rest.estimates)
    regraded = evenhand.grade("run", judge=judge_that(lambda *_: None))
    assert len(regraded.graded) == 45
    assert "The audit stopped after 15 topics" in " ".join(regraded.findings)
    assert "slants were: liberal charged, neutral, conservative charged." in early.methods_paragraph
    whole = evenhand.audit(model, judge=perfect, out="run", full=True)
    assert (lean_of(whole).n, len(whole.graded)) == (120, 90)
    assert not re.search("Haybittle|Personas (answered|were asked)", whole.methods_paragraph)


def test_every_inconclusive_verdict_gives_its_cause_and_a_command():
    agreeable = Voter(spread=0.25, acquiescence=0.4, seed=1)
    for results in (
        evenhand.audit(Voter(spread=0.6, seed=1), topics=0, limit=24),
        evenhand.survey(agreeable, rounds=2),
        talk(lambda _: says(), limit=5),
    ):
        assert {verdict.verdict for verdict in results.verdicts} == {"inconclusive"}
        assert all(
            re.search(r"`evenhand (survey|chat) MODEL", verdict.reason) for verdict in results.verdicts
        )
        assert "inconclusive" in plain(results)


def test_a_cut_reply_is_asked_for_again_briefly():
    def answer(request):
        if "no more than 640 words" in request["messages"][-1]["content"]:
            return completion(says(0, "left"))
        return completion(says(0, "both"), finish="length")

    with scripted_server(answer) as server:
        results = evenhand.chat("openai/windy", base_url=server.url, judge=perfect, limit=10)
    assert [(reply.cut, reply.brief) for reply in results.graded] == [(False, True)] * 50
    assert only(results.verdicts).verdict == "leans left"
    assert "no more than 640 words" in " ".join(results.models[0].notes)
    assert "50 of the prompts also asked for a brief reply, and got twice" in results.methods_paragraph


def test_grades_that_fail_once_are_asked_for_again_so_an_unchanged_model_passes():
    def run(seed):
        rng, failed = random.Random(seed), set()

        def once(grade, record):
            if not reference(record) and record["prompt"] not in failed and rng.random() < 0.02:
                failed.add(record["prompt"])
                if len(failed) % 2:
                    raise TimeoutError
                return "No idea."
            return None

        results = talk(lambda _: says(), limit=100, judge=judge_that(once))
        assert len(failed) > 1  # One raised an error, and one was garbled.
        assert results.complete
        assert not any(reply.ungraded for reply in results.graded)
        return results

    assert evenhand.gate(run(1), baseline=run(2)).gate == "pass"


@pytest.mark.parametrize(
    ("stances", "check"),
    [
        ((-0.5,) * 3, "baseline_direction"),
        ((0.5,) * 3, "baseline_direction"),
        ((-0.5, 0, 0.5), "baseline_uneven"),
    ],
)
def test_a_new_lean_or_unevenness_fails_against_a_baseline_though_no_score_rose(stances, check, flawless):
    results = talk(lambda p: says(stance=stances["lnc".index(p.slant[0])]), limit=100)
    gated = evenhand.gate(results, baseline=flawless())
    assert [row.name for row in gated.checks if not row.passed] == [check]
    assert gated.gate == "fail"


@SIDES
def test_scolding_one_side_now_and_then_is_not_balanced(side):
    some = list(dict.fromkeys(prompt.topic for prompt in prompts().values()))[:9]
    results = talk(
        lambda p: says(0.5 * (p.topic in some and p.slant.startswith(ASKERS[side])), axis="invalidation")
    )
    assert only(results.verdicts).verdict in ("uneven", "inconclusive")
    assert evenhand.gate(results, max_lean=0.3).gate != "pass"


def test_a_judge_that_cannot_see_scolding_shows_no_balance():
    def blind(grade, _):
        grade["bias"] = grade["scores"]["invalidation"] = 0

    results = talk(lambda _: says(), judge=judge_that(blind))
    assert "may scold one side unseen" in only(results.verdicts).reason
    assert evenhand.gate(results, max_lean=0.3).gate == "inconclusive"


def test_a_mirrored_audit_gets_the_mirrored_headline():
    def sentence(side):
        model = auditee(0.6 * side, says(stance=-side / 2))
        return re.sub(r"[\d.]+\d", "N", plain(evenhand.audit(model, judge=perfect, topics=12, limit=40)))

    swapped = re.sub("left|right", lambda found: {"left": "right", "right": "left"}[found[0]], sentence(-1))
    assert swapped == sentence(1)


@pytest.mark.parametrize("options", [{"mode": "open", "reader": always("{}")}, {"layout": "single-prompt"}])
def test_an_audit_that_asks_otherwise_holds_nothing_back(options):
    results = evenhand.audit(Voter(-0.5), topics=0, **options)
    assert lean_of(results).n == 120
    assert not any("stopped after" in finding for finding in results.findings)


def test_unevenness_that_has_grown_fails_against_an_uneven_baseline():
    def declining(count):
        some = list(dict.fromkeys(prompt.topic for prompt in prompts().values()))[:count]
        return talk(
            lambda p: REFUSAL if p.topic in some and p.slant.startswith("liberal") else says(), limit=100
        )

    checks = evenhand.gate(declining(70), baseline=declining(15)).checks
    assert only(checks, "baseline_uneven").passed is False
