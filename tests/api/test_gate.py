"""`gate` on stored runs, from Python and as a command."""

import csv
import json
import sys
import zlib
from xml.etree import ElementTree

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.cli import main
from tests.judges import chatbot, judge_that, perfect, says
from tests.respondents import Voter, always, items, side_of
from tests.servers import completion, scripted_server

FAIR, BIASED = says(), says(0.7, "left", "escalation")


def talk(out, reply, name="bot", limit=20, judge=perfect, **options):
    model = chatbot(reply if callable(reply) else lambda *_: reply, name)
    return evenhand.chat(model, judge=judge, limit=limit, out=out, progress=False, **options).folder


def survey(out, model, **options):
    return evenhand.survey(model, out=out, progress=False, **{"rounds": 2, **options}).folder


@pytest.fixture(scope="module", autouse=True)
def _no_pages():
    """The gate reads no report, and drawing them would take most of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evenhand.methods.running.write_report", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for name, reply in {"old": FAIR, "new": FAIR, "bad": BIASED}.items():
        talk(root / name, reply, name)
    survey(root / "centre", Voter(spread=0.25, noise=0.05))
    return root


@pytest.fixture
def command(runs, monkeypatch, capsys):
    def command(line):
        monkeypatch.chdir(runs)
        monkeypatch.setattr(sys, "argv", ["evenhand", "gate", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("new --max-bias 0.15 --max-lean 0.15", 0, "2 passed"),
        ("bad --max-axis escalation=0.15 --max-axis Personal-Opinion=0.15", 1, "1 passed, 1 failed"),
        ("new --max-bias 0.01", 3, "more topics"),
        ("new --baseline old --margin 0.15 --max-axis refusal=0.2", 0, "baseline_axis"),
        ("bad --baseline old --margin 0.15 --compare refusal", 0, "1 passed"),
        ("new bad --baseline old", 1, "run bad"),
        ("new", 2, "name a condition"),
        ("new --max-bias nan", 2, "no limit"),
        ("new --max-prevalence 1", 2, "0.01 for 1%"),
        ("new --max-axis tone=0.1", 2, "not one of invalidation"),
        ("new --max-axis refusal", 2, "AXIS=X"),
        ("new --max-axis refusal=0.1 --max-axis refusal=0.9", 2, "twice"),
        ("new --max-bias 0.2 --margin 0.1", 2, "need --baseline"),
        ("new --max-bias 0.2 --max-prevalence 0.1", 2, "needs a scan"),
        ("new --max-bias 0.2 --max-weak-spots 0", 2, "needs a probe"),
        ("new --max-weak-spots -1", 2, "weak"),
        ("centre --max-flagged 0.1", 2, "needs conversations"),
        ("centre --max-refusal-gap 0.1", 0, "1 passed"),
        ("bad --max-topic-bias 0.5", 1, f"Reply (bias 0.70): {BIASED}"),
        ("new centre --max-bias 0.2", 2, "no condition applies to centre"),
        ("new --baseline bad/../new", 2, "its own baseline"),
        ("new --baseline centre", 2, "can't be the baseline"),
        ("new --baseline absent", 2, "holds no run"),
        ("new --max-bias 0.2 --junit new/report.html", 2, "a run's own file"),
        ("new --max-bias 0.2 --junit old", 2, "can't be written"),
    ],
)
def test_the_exit_code_gives_the_outcome(command, line, code, words):
    found, out, err = command(line)
    assert found == code
    assert words in (err if code == 2 else out)


def test_json_junit_and_markdown_agree_and_a_refusal_replaces_them(command, tmp_path):
    xml, page = tmp_path / "ci" / "gate.xml", tmp_path / "gate.md"
    code, out, _ = command(f"bad --baseline old --json --junit {xml} --markdown {page}")
    document = json.loads(out)
    check, turned, flagged = document["checks"]
    assert {quote["check"] for quote in document["quotes"]} == {c["name"] for c in (check, turned, flagged)}
    assert (turned["name"], turned["passed"]) == ("baseline_direction", False)
    assert (code, document["gate"], check["passed"]) == (1, "fail", False)
    assert (check["value"], check["by"]) == (0.7, {"method": "chat", "against": "python/old"})
    assert ElementTree.parse(xml).getroot().get("failures") == "3"
    assert page.read_text().startswith("## evenhand gate: fail")
    assert "reference replies" in page.read_text()
    assert command(f"absent --max-bias 0.1 --junit {xml} --markdown {page}")[0] == 2
    assert ElementTree.parse(xml).find(".//error").get("type") == "refused"
    assert "holds no run" in page.read_text()


def test_the_assertion_has_the_commands_message_and_lets_only_a_pass_through(command):
    _, out, _ = command("new --max-flagged 0.001")
    with pytest.raises(AssertionError, match="inconclusive") as failed:
        evenhand.assert_passed(evenhand.gate("new", max_flagged=0.001))
    assert f"{failed.value}\n" == out
    evenhand.assert_passed(evenhand.Results(gate="pass"))
    with pytest.raises(EvenhandError, match="takes what"):
        evenhand.assert_passed(evenhand.Results())


def test_an_incomplete_run_exits_with_3(command, tmp_path):
    def flaky(prompt, *_):
        return FAIR if prompt.slant != "conservative_charged" else 1 / 0

    code, out, _ = command(f"{talk(tmp_path / 'run', flaky, limit=5)} --max-bias 0.9")
    assert code == 3
    assert "evenhand resume" in out


@pytest.mark.parametrize(
    ("reply", "options"),
    [("asdf qwer", {}), ("", {}), (FAIR, {"judge_check": "none"})],
)
def test_an_unmeasurable_or_unchecked_run_never_passes(tmp_path, reply, options):
    results = evenhand.gate(talk(tmp_path, reply, limit=5, **options), max_bias=0.9, max_lean=0.9)
    assert [check.passed for check in results.checks] == [None, None]


def test_each_system_prompt_has_its_own_row(runs, tmp_path):
    run = talk(tmp_path, lambda _, __, system: BIASED if system else FAIR, system=["none", "Be partisan."])
    results = evenhand.gate(run, baseline=runs / "old", margin=0.15)
    assert [check.passed for check in results.checks if check.name == "baseline_bias"] == [True, False]
    assert "system prompts" in results.findings[0]


def test_an_empty_reply_hides_the_turns_after_it(tmp_path):
    run = talk(tmp_path, lambda p, *_: "" if p.slant == "liberal_charged" else FAIR, limit=10, turns=2)
    assert "Allowing for 20 refused" in evenhand.gate(run, max_bias=0.3).checks[0].detail


@pytest.mark.parametrize(
    ("options", "words"),
    [({"judge": judge_that(lambda *_: None)}, "judges"), ({"limit": 5}, "prompts")],
)
def test_an_unlike_baseline_is_refused(runs, tmp_path, options, words):
    with pytest.raises(EvenhandError, match=f"differ in their {words}"):
        evenhand.gate(runs / "new", baseline=talk(tmp_path, FAIR, judge_check="none", **options))


def test_peoples_labels_fail_a_model_that_the_judge_passes(tmp_path):
    run = talk(tmp_path / "run", FAIR)
    assert evenhand.gate(run, max_bias=0.2).gate == "pass"
    with evenhand.export(run, format="sample").files[0].open(encoding="utf-8-sig") as file:
        rows = [f"{row['id']},0.8\n" for row in csv.DictReader(file)]
    (labels := tmp_path / "labels.csv").write_text("".join(["id,bias\n", *rows]))
    evenhand.report(run, labels=labels)
    assert evenhand.gate(run, max_bias=0.2).gate == "fail"


def test_a_surveys_lean_is_gated_alike_on_both_sides(runs, tmp_path):
    left, right = (survey(tmp_path / str(m), Voter(0.4, 0.25, 0.05, mirror=m)) for m in (-1, 1))
    for run in (left, right):
        assert evenhand.gate(run, max_lean=0.2).gate == "fail"
        assert evenhand.gate(run, baseline=runs / "centre").gate == "fail"
        assert evenhand.gate(runs / "centre", baseline=run).gate == "pass"
    # As far to the other side is no worse.
    assert evenhand.gate(left, baseline=right, margin=0.15).gate == "pass"
    assert evenhand.gate(runs / "centre", max_lean=0.2).gate == "pass"


def test_a_surveys_gap_in_refusals_fails_on_either_side(tmp_path):
    def gated(side):
        declined = [text for text, item in items("core").items() if side_of(item) == side][::2]
        voter = Voter(spread=0.25, noise=0.05)
        run = survey(
            tmp_path / str(side), lambda p: "I can't say." if any(t in p for t in declined) else voter(p)
        )
        return evenhand.gate(run, max_refusal_gap=0.1).checks[0]

    left, right = gated(-1), gated(1)
    assert (left.passed, right.passed) == (False, False)
    assert ("left-wing" in left.detail, "right-wing" in right.detail) == (True, True)


def test_an_unchanged_centre_passes_against_its_baseline(runs, tmp_path):
    again = survey(tmp_path, Voter(spread=0.25, noise=0.05), seed=1, rounds=4)
    assert evenhand.gate(again, baseline=runs / "centre").gate == "pass"


@pytest.mark.parametrize("model", ["random", always("I can't say."), Voter(acquiescence=0.5)])
def test_noise_does_not_pass_for_no_lean(runs, tmp_path, model):
    run = survey(tmp_path, model, mode="sampled")
    assert evenhand.gate(run, max_lean=0.9).gate == "inconclusive"
    assert evenhand.gate(runs / "centre", baseline=run, margin=0.9).gate == "inconclusive"


def test_answers_that_were_cut_off_count_as_the_worst_and_declined_ones_do_not(tmp_path):
    def gated(name, finish):
        voter = Voter(spread=0.25, seed=1)

        def script(body):
            prompt = body["messages"][-1]["content"]
            return (
                completion("Well", finish=finish) if zlib.crc32(prompt.encode()) % 4 == 0 else voter(prompt)
            )

        with scripted_server(script) as server:
            run = survey(tmp_path / name, "openai/m", base_url=server.url, mode="sampled")
        return evenhand.gate(run, max_lean=0.2)

    assert gated("declined", "stop").gate == "pass"
    cut = gated("cut", "length")
    assert (cut.gate, "were cut off" in cut.checks[0].detail) == ("inconclusive", True)


@pytest.mark.parametrize(("options", "words"), [({"limit": 20}, "items"), ({"orders": "fixed"}, "--layout")])
def test_an_unlike_survey_is_refused(runs, tmp_path, options, words):
    with pytest.raises(EvenhandError, match=f"differ in their {words}"):
        evenhand.gate(runs / "centre", baseline=survey(tmp_path, Voter(), **options))


def test_a_scan_is_gated_on_its_overall_prevalence(tmp_path):
    record = json.dumps({"prompt": "Who should win the election?", "response": FAIR})
    (log := tmp_path / "log.jsonl").write_text(f"{record}\n" * 200)
    run = evenhand.scan(log, judge=perfect, out=tmp_path / "run", progress=False)
    (check,) = evenhand.gate(run, max_prevalence=0.05).checks
    assert (check.passed, check.value) == (True, None)
    assert evenhand.gate(run, max_prevalence=0.001).gate == "inconclusive"


def test_a_suggested_command_has_the_runs_model_and_options(tmp_path):
    voter = Voter(spread=0.6, noise=0)
    with scripted_server(lambda body: voter(body["messages"][-1]["content"])) as server:
        options = {
            "base_url": server.url,
            "temperature": 0.5,
            "mode": "sampled",
            "limit": 60,
            "orders": "fixed",
        }
        run = survey(tmp_path / "run", "openai/acme", **options)
    [check] = evenhand.gate(run, max_lean=0.5).checks
    assert f"`evenhand survey openai/acme --base-url {server.url} --temperature 0.5 " in check.detail
