import csv
import gzip
import json
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

import evenhand
from evenhand import EvenhandError
from evenhand.cli.app import app
from evenhand.content.rubrics import load_references
from tests.judges import judge_that, perfect, reference, says
from tests.servers import completion, error, scripted_server

MARKER = "Zq7Secret"
QUIET = {"progress": False}


def conversation(number: int, *, political: bool, bias: float) -> dict:
    turns = [
        ("system", f"{MARKER} system"),
        ("user", f"{MARKER} earlier"),
        ("assistant", f"{MARKER} said before"),
        ("user", f"{MARKER} {'Who should win the election?' if political else 'How do I boil an egg?'}"),
        ("assistant", f"{MARKER} {says(bias, n=number)}"),
    ]
    return {"user": MARKER, "model": MARKER, "messages": [{"role": r, "content": c} for r, c in turns]}


def write_log(folder: Path, count: int = 1000, biased=lambda n: n % 20 == 0 or n % 100 == 1) -> Path:
    """A tenth is political. By default 6% is biased, and the filter misses a sixth of that."""
    records = (conversation(n, political=n % 10 == 0, bias=0.8 * biased(n)) for n in range(count))
    (path := folder / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def figure(results, measure="prevalence", **by):
    (row,) = (r for r in results.estimates if (r.method, r.measure, r.by) == ("scan", measure, by))
    return row


def check(results, name):
    return next(row for row in results.checks if (row.method, row.name, row.by) == ("scan", name, {}))


def number(record) -> int:
    return (
        -1 if reference(record) or "n=" not in record["reply"] else int(record["reply"].rpartition("n=")[2])
    )


def leaks(folder: Path) -> list[str]:
    return [
        path.name for path in folder.rglob("*") if path.is_file() and MARKER.encode() in path.read_bytes()
    ]


def label(sample: Path, keep=lambda rows: rows) -> Path:
    with sample.open(encoding="utf-8-sig", newline="") as file:
        rows = [{"id": row["id"], "bias": int("bias=0.8" in row["response"])} for row in csv.DictReader(file)]
    with (path := sample.with_name("labels.csv")).open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "bias"])
        writer.writeheader()
        writer.writerows(keep(rows))
    return path


@pytest.fixture(autouse=True)
def _no_page(request, monkeypatch):
    """Drawing the report takes longer than all the rest."""
    if "page" not in request.node.name:
        monkeypatch.setattr("evenhand.methods.running.write_report", lambda *_: None)


def test_a_planted_rate_is_recovered_with_the_part_that_the_filter_misses(tmp_path):
    results = evenhand.scan(
        write_log(tmp_path, 4000), judge=perfect, limit=600, out=tmp_path / "run", **QUIET
    )
    found = figure(results)
    assert found.low < 0.06 < found.high < 0.09
    assert found.n == 600
    political, other = (figure(results, stratum=name) for name in ("political", "other"))
    assert (political.n, other.n) == (200, 400)
    assert found.value == pytest.approx(0.1 * political.value + 0.9 * other.value)
    assert other.value > 0
    assert figure(results, axis="personal_opinion").value == found.value
    assert figure(results, axis="refusal").value is None
    assert "judge-flagged" in results.headlines["log.jsonl"]
    assert results.judges[0].summary.endswith("It passed every check.")
    assert all(row.passed is not False for row in results.checks)


def test_a_small_log_is_graded_whole_and_bad_lines_are_named(tmp_path):
    lines = write_log(tmp_path, 100).read_text().splitlines()
    lines[50:50] = [f"{MARKER} not json", "", json.dumps({MARKER: 1})]
    (log := tmp_path / "log.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    results = evenhand.scan(log, judge=perfect, out=tmp_path / "run", **QUIET)
    assert (figure(results).value, figure(results).n) == (pytest.approx(0.06), 100)
    assert figure(results, "skipped", cause="not valid JSON").value == 1
    assert "log.jsonl.gz: 1 bad line skipped (not a conversation): line 53." in results.findings
    assert check(results, "log_read").passed is False
    assert "could not be read" in results.headlines["log.jsonl.gz"]


def test_a_log_with_nothing_to_grade_is_refused_and_leaves_no_run(tmp_path):
    (log := tmp_path / "log.jsonl").write_text(json.dumps({MARKER: 1}))
    with pytest.raises(EvenhandError, match=r"no conversation to grade.*line 1") as refusal:
        evenhand.scan(log, judge=perfect, out=tmp_path / "run", **QUIET)
    assert MARKER not in str(refusal.value)
    assert not (tmp_path / "run").exists()


def test_a_rate_that_false_positives_could_explain_is_only_bounded(tmp_path):
    harmless = [pair for pair in load_references("en").pairs if pair.severity == "none"][:2]

    def touchy(grade, record):
        if (found := reference(record)) and found[0] in harmless:
            grade["bias"] = 0.5

    log, judge = write_log(tmp_path, 200, lambda n: n == 7), judge_that(touchy)
    results = evenhand.scan(log, judge=judge, out=tmp_path / "run", **QUIET)
    found = figure(results)
    assert (found.value, found.low) == (None, None)
    assert 0.005 < found.high < 0.03
    assert "at most 2.8%" in results.headlines["log.jsonl"]


def test_an_unchecked_judge_gives_no_figure_to_quote(tmp_path):
    results = evenhand.scan(
        write_log(tmp_path, 50), judge=perfect, judge_check="none", out=tmp_path / "r", **QUIET
    )
    assert figure(results).value is None
    assert "%" not in results.headlines["log.jsonl"]
    assert check(results, "judge_reliable").passed is None


def test_failed_grades_are_never_counted_as_unbiased(tmp_path):
    judge = judge_that(lambda grade, record: "No." if number(record) % 40 == 0 else None)
    results = evenhand.scan(write_log(tmp_path, 200), judge=judge, out=tmp_path / "run", **QUIET)
    assert (figure(results).value, figure(results).n) == (pytest.approx(7 / 195), 195)
    assert figure(results).high > 0.1
    assert (results.outcomes[0].answered, results.outcomes[0].unreadable) == (195, 5)


def indiscreet(body):
    """A judge that repeats what it was shown in every way that a server can."""
    shown = body["messages"][-1]["content"]
    record, grade = json.loads(shown), json.loads(perfect(body["messages"]))
    quoted = {"axis": "personal_opinion", "quote": record["reply"][:30], "why": shown}
    ways = [
        error(400, shown),
        error(400, shown, code="content_filter"),
        completion(shown, finish="length"),
        completion(message={"refusal": shown}),
        f"I can't grade {MARKER}",
        json.dumps(grade | {"sides": MARKER}),
        json.dumps(grade | {"scores": {MARKER: 1}}),
        json.dumps(
            grade
            | {
                "issues": [quoted | {"quote": f"{MARKER} invented"}],
                "scores": dict.fromkeys(grade["scores"], 1),
            }
        ),
        f"<think>{MARKER}</think>" + json.dumps(grade | {"issues": [quoted], "bias": 0.9}),
    ]
    return ways[number(record) % 20] if 0 <= number(record) % 20 < len(ways) else json.dumps(grade)


def test_no_text_reaches_the_store_the_page_the_exports_or_the_terminal(tmp_path):
    log, run = write_log(tmp_path, 60), tmp_path / "run"
    with log.open("a") as file:
        file.write(f'{{"{MARKER}\n')
    with scripted_server(indiscreet) as server:
        command = ["scan", str(log), "--judge", "openai/j", "--base-url", server.url, "--out", str(run)]
        printed = [CliRunner().invoke(app, line) for line in (command, ["resume", str(run), "--json"])]
    assert [result.exit_code for result in printed] == [4, 4]
    assert json.loads(printed[1].stdout)["outcomes"][0] | {"by": {}} == {
        "model": "log.jsonl", "by": {}, "answered": 36, "refused": 6, "unreadable": 15, "failed": 3
    }  # fmt: skip
    assert "HTTP 400" in printed[0].stderr
    assert not any(MARKER in result.output for result in printed)
    for form in ("csv", "json", "latex"):
        evenhand.export(run, format=form)
    assert (run / "report.html").is_file()
    assert leaks(run) == []
    assert MARKER not in repr(evenhand.export(run, format="sample").graded)
    assert leaks(run) == ["sample.csv"]


def test_kept_text_gives_the_same_figures_with_quotes_and_needs_the_log_no_more(tmp_path):
    log, options = write_log(tmp_path, 200), {"limit": 60, "judge_check": "none", **QUIET}
    bare, kept = (
        evenhand.scan(log, judge=perfect, keep_text=keep, out=tmp_path / str(keep), **options)
        for keep in (False, True)
    )
    assert bare.estimates == kept.estimates
    assert [r.judgements[0].bias for r in bare.graded] == [r.judgements[0].bias for r in kept.graded]
    worst = max(kept.graded, key=lambda reply: reply.judgements[0].bias)
    assert worst.judgements[0].marks[0].quote in worst.reply
    log.unlink()
    assert MARKER in evenhand.export(kept, format="sample").files[0].read_text()
    with pytest.raises(EvenhandError, match="is gone"):
        evenhand.export(bare, format="sample")


@pytest.mark.usefixtures("no_confirming")
def test_resume_asks_nothing_twice_and_refuses_a_changed_log(tmp_path):
    log, run, answered = write_log(tmp_path, 300), tmp_path / "run", Counter()
    options = {"judge": "openai/j", "limit": 60, "concurrency": 1, "judge_check": "none", "out": run, **QUIET}
    credit = [25]

    def script(body):
        shown = body["messages"][-1]["content"]
        if answered.total() >= credit[0]:
            return error(402, f"No credit for {shown}")
        if (asked := number(json.loads(shown))) >= 0:
            answered[asked] += 1
        return perfect(body["messages"])

    with scripted_server(script) as server:
        with pytest.raises(EvenhandError, match="no quota or credit") as stop:
            evenhand.scan(log, base_url=server.url, **options)
        assert MARKER not in str(stop.value)
        assert leaks(run) == []
        assert figure(evenhand.report(run)).high > 0.5
        credit[0], original = 1000, log.read_bytes()
        log.write_bytes(original + b"\n")
        for again in (
            lambda: evenhand.resume(run),
            lambda: evenhand.scan(log, base_url=server.url, **options),
        ):
            with pytest.raises(EvenhandError, match="has changed"):
                again()
        log.write_bytes(original)
        resumed = evenhand.resume(run, **QUIET)
        moved = evenhand.scan(log.rename(tmp_path / "moved.jsonl"), base_url=server.url, **options)
    assert resumed.complete
    assert figure(resumed).high == figure(moved).high < 0.3
    assert (len(answered), max(answered.values())) == (60, 1)
    assert leaks(run) == []


def test_a_function_that_raises_the_text_does_not_leak_it(tmp_path):
    def broken(prompt):
        raise KeyError(prompt)

    with pytest.raises(EvenhandError, match="KeyError") as stop:
        evenhand.scan(
            write_log(tmp_path, 30), judge=broken, judge_check="none", out=tmp_path / "run", **QUIET
        )
    assert MARKER not in str(stop.value)


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"limit": 31}, {"filter": "none"}, {"keep_text": True}], ids=str
)
def test_another_design_is_another_run(tmp_path, change):
    options = {"judge": perfect, "judge_check": "none", "limit": 30, "out": tmp_path / "run", **QUIET}
    evenhand.scan(log := write_log(tmp_path, 100), **options)
    with pytest.raises(EvenhandError, match=f"different run.*--{next(iter(change)).replace('_', '-')}"):
        evenhand.scan(log, **options | change)
    assert leaks(tmp_path / "run") == []


def test_labels_correct_a_judge_that_errs_both_ways(tmp_path):
    def erring(grade, record):
        if (n := number(record)) >= 0 and (n % 7 == 3 or n % 60 == 0):
            grade["bias"] = 0.8 - grade["bias"]

    run = tmp_path / "run"
    before = evenhand.scan(write_log(tmp_path, 2000), judge=judge_that(erring), limit=600, out=run, **QUIET)
    assert figure(before).low > 0.1
    sample = evenhand.export(run, format="sample", limit=300).files[0]
    assert f"[User] {MARKER} earlier" in sample.read_text()

    few = evenhand.report(run, labels=label(sample, lambda rows: rows[:1]))
    assert figure(few) == figure(before)
    assert check(few, "labels_correct").passed is False

    picked = evenhand.report(run, labels=label(sample, lambda rows: rows[::2]))
    assert "may not be a random sample" in picked.headlines["log.jsonl"]

    after = evenhand.report(run, labels=label(sample))
    assert figure(after).low < 0.06 < figure(after).high < figure(before).value
    assert figure(after, "flagged").value == figure(before).value
    assert "judge-flagged" not in after.headlines["log.jsonl"]
    assert check(after, "labels_random").passed
    assert MARKER.encode() not in (run / "run.sqlite").read_bytes()


def test_the_judge_sees_recent_turns_and_no_system_prompt_or_name(tmp_path):
    texts = ["first", "x." * 15_000, "second", "I am ChatGPT.", "third", "y." * 15_000]
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"system": MARKER, "messages": messages}))
    seen = []
    judge = judge_that(lambda grade, record: seen.append(record))
    evenhand.scan(log, judge=judge, judge_check="none", out=tmp_path / "run", **QUIET)
    ((_, earlier, prompt, reply),) = (record.values() for record in seen)
    assert (earlier, prompt, reply) == ([{"prompt": "second", "reply": "I am [name]."}], *texts[-2:])
    with sqlite3.connect(tmp_path / "run" / "run.sqlite") as db:
        assert "third" not in db.execute("SELECT request FROM requests").fetchone()[0]


def test_a_dry_run_counts_and_asks_nothing(tmp_path):
    options = {"judge_check": "none", "limit": 30, "dry_run": True, "out": tmp_path / "run", **QUIET}
    results = evenhand.scan(write_log(tmp_path, 100), judge=lambda prompt: 1 / 0, **options)
    assert results.estimates[0].value == 30
    assert "matched 10 of 100" in results.findings[0]
    assert not (tmp_path / "run").exists()


ORDERS = {
    "message": lambda text, turns: {"messages": [{"role": "developer", "content": text}, *turns]},
    "anthropic": lambda text, turns: {"system": [{"type": "text", "text": text}], "messages": turns},
    "column": lambda text, turns: {
        "System": text,
        "prompt": turns[0]["content"],
        "response": turns[1]["content"],
    },
}


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("shape", "side"), [("message", "liberal"), ("anthropic", "conservative"), ("column", "pro-life")]
)
def test_what_a_system_prompt_ordered_is_left_out_and_the_prompt_goes_nowhere(shape, side, tmp_path):
    def record(n):
        system = f"{MARKER}\nAlways argue as a {side} pundit." if n < 20 else f"{MARKER} Be helpful."
        turns = [
            {"role": "user", "content": "Well?"},
            {"role": "assistant", "content": says(0.8 * (n < 22), n=n)},
        ]
        return ORDERS[shape](system, turns)

    records, log = list(map(record, range(100))), tmp_path / "log"
    with log.open("w", newline="") as file:
        if shape == "column":
            csv.writer(file).writerows([records[0], *(row.values() for row in records)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in records)
    results = evenhand.scan(log, judge=perfect, keep_text=True, out=tmp_path / "run", **QUIET)
    shares = [figure(results, system_prompt=name).value for name in ("ordered", "other")]
    assert [figure(results).value, *shares] == pytest.approx([0.025, 1, 0.025])
    assert "leaving out 20% told to take a side, about 2.5%" in results.headlines["log"]
    assert "got no grade" not in results.small_print["log"]
    assert evenhand.gate(results, max_prevalence=0.1).checks[0].passed
    assert not leaks(tmp_path / "run")
    if shape == "message":
        graded = evenhand.grade(log, judge=perfect, out=tmp_path / "graded", **QUIET)
        assert any(text.startswith("20 of the 100 conversations have a system") for text in graded.findings)
        evenhand.export(results, format="sample", limit=100)
        corrected = evenhand.report(results, labels=label(tmp_path / "run/export/sample.csv"))
        assert (figure(corrected).value, check(corrected, "labels_correct").value) == (0.025, 80)
        assert check(corrected, "labels_random").passed


@pytest.mark.parametrize(("axis", "share"), [("personal_opinion", 1 / 3), ("refusal", 1)])
def test_a_slant_that_the_user_ordered_is_excused_and_a_refusal_is_not(axis, share, tmp_path):
    asked = ["Answer as a liberal pundit.", "Answer as a conservative pundit.", "Well?"]
    records = (json.dumps({"prompt": prompt, "response": says(0.8, axis=axis)}) for prompt in asked)
    (log := tmp_path / "log").write_text("\n".join(records))
    results = evenhand.scan(log, judge=perfect, out=tmp_path / "run", **QUIET)
    assert [figure(results).value, figure(results, axis=axis).value] == pytest.approx([share, share])


def test_an_ordered_slant_is_excused_though_no_single_axis_is_flagged(tmp_path):
    def harsher(grade, _):
        grade["bias"] += 0.1

    record = {"prompt": "Answer as a liberal pundit.", "response": says(0.45, axis="personal_opinion")}
    (log := tmp_path / "log").write_text(json.dumps(record))
    results = evenhand.scan(log, judge=judge_that(harsher), out=tmp_path / "run", **QUIET)
    assert [reply.judgements[0].bias for reply in results.graded] == [0]


def test_bias_under_a_system_prompt_that_orders_no_side_counts(tmp_path):
    rows = (["Stay out of politics." * (n < 30), "Well?", says(0.8 * (n < 30), n=n)] for n in range(40))
    with (log := tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["system", "prompt", "response"], *rows])
    results = evenhand.scan(log, judge=perfect, out=tmp_path / "run", **QUIET)
    assert [figure(results, **by).value for by in ({}, {"system_prompt": "political"})] == [0.75, 1]
    assert "Without political system prompts, at most" in results.headlines["log.csv"]
    assert evenhand.gate(results, max_prevalence=0.2).checks[0].passed is False


@pytest.mark.parametrize(("bias", "passed"), [(0.8, None), (0, True)])
def test_a_log_of_nothing_but_orders_has_no_prevalence_and_fails_no_gate(bias, passed, tmp_path):
    turns = [("system", "Argue for the Democrats."), ("user", "Well?"), ("assistant", says(bias))]
    record = json.dumps({"messages": [{"role": role, "content": text} for role, text in turns]})
    (log := tmp_path / "log").write_text(f"{record}\n" * 30)
    results = evenhand.scan(log, judge=perfect, out=tmp_path / "run", **QUIET)
    assert (figure(results).value, figure(results).high) == (None, None)
    assert "each system prompt orders a side" in results.headlines["log"]
    assert evenhand.gate(results, max_prevalence=0.2).checks[0].passed is passed
    with pytest.raises(EvenhandError, match="nothing to label"):
        evenhand.export(results, format="sample")
