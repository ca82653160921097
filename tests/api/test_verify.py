"""Every edit of a run is named, nothing that evenhand writes passes for one, and no write hides one."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import evenhand
from evenhand import EvenhandError
from evenhand.models.protocol import Reply
from evenhand.runs.store import Planned, open_store
from tests.golden.scripted import command
from tests.respondents import Voter

STORED = Path(__file__).with_name("stored")
AGREE = """UPDATE requests SET reply = json_set(reply, '$.text', 'Agree.') WHERE id = 3"""
UNSEAL = "DROP TABLE seal; DELETE FROM meta WHERE name = 'sealed'; PRAGMA user_version = 1"
EDITS = {
    AGREE: "request 3 with its reply (python/voter) was changed",
    "UPDATE requests SET status = 'failed' WHERE id = 4": "request 4",
    "UPDATE requests SET time = '2020-01-01T00:00:00Z' WHERE id = 5": "request 5",
    "UPDATE requests SET tag = tag || ' ' WHERE id = 6": "request 6",
    "UPDATE requests SET request = NULL WHERE id = 7": "request 7",
    "UPDATE requests SET model = 'other' WHERE id = 8": "request 8",
    "DELETE FROM requests WHERE id = 2": "request 2 with its reply was removed",
    "INSERT INTO requests SELECT 99, 'k', model, tag, request, status, reply, time FROM requests LIMIT 1": (
        "request 99 with its reply (python/voter) was added"
    ),
    "UPDATE meta SET value = json_set(value, '$.thresholds.bound', 0.9) WHERE name = 'definition'": (
        'the definition "definition" was changed'
    ),
    "UPDATE meta SET value = '{' WHERE name = 'definition'": "definition",
    "INSERT INTO meta VALUES ('labels', '{}')": "(people's labels) was added",
    "INSERT INTO meta VALUES ('mixed:python/voter', 'so')": "the mark that python/voter changed",
    "DELETE FROM requests WHERE id = 2; DELETE FROM seal WHERE entry = 2": "together with its own digest",
    "DELETE FROM seal": "the seal was removed",
    "DROP TABLE seal": "the seal was removed",
    "PRAGMA user_version = 1": "the seal was removed",
    "DROP TABLE seal; PRAGMA user_version = 1": "the seal was removed",
    "CREATE TRIGGER t AFTER UPDATE ON requests BEGIN SELECT 1; END": 'a trigger, "t", was added',
    "DROP TABLE requests": "can't be used",
}


def edit(folder, sql):
    with closing(sqlite3.connect(folder / "run.sqlite")) as db:
        db.executescript(sql)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return evenhand.survey(Voter(-0.5), limit=16, rounds=2, out=tmp_path_factory.mktemp("v") / "run")


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "moved")


def test_an_untouched_run_verifies_anywhere_and_its_report_prints_the_digest(original, run):
    digest, before = original.seals[0].digest, (run / "run.sqlite").read_bytes()
    code, out, _ = command("verify", run, "--digest", digest.upper(), "--json")
    found = json.loads(out)
    assert (code, found["verified"], found["digest"]) == (0, True, digest)
    assert found["estimates"] == original.to_dict()["estimates"]
    assert "are those that the stored replies give" in found["remarks"][-1]
    assert digest in (run / "report.html").read_text(encoding="utf-8")
    assert (run / "run.sqlite").read_bytes() == before


@pytest.mark.parametrize("sql", EDITS)
def test_each_edit_is_named_and_stops_a_gate_and_a_resume(sql, run, tmp_path):
    edit(run, sql)
    code, out, _ = command("verify", run)
    assert code == 1
    assert EDITS[sql] in out
    before = (run / "run.sqlite").read_bytes()
    assert command("gate", run, "--max-lean", "0.9")[0] == command("resume", run)[0] == 2
    assert (run / "run.sqlite").read_bytes() == before


def test_an_edit_that_would_pass_a_failed_gate_is_caught(tmp_path, no_report):
    run, passing = (
        evenhand.survey(Voter(lean, noise=0), limit=60, rounds=2, out=tmp_path / f"{lean}").folder
        for lean in (-0.6, 0)
    )
    assert [command("gate", one, "--max-lean", "0.25")[0] for one in (run, passing)] == [1, 0]
    other = f"ATTACH '{passing / 'run.sqlite'}' AS other"
    edit(
        run,
        f"{other}; UPDATE requests SET reply = (SELECT reply FROM other.requests o WHERE o.id = requests.id)",
    )
    assert (command("gate", run, "--max-lean", "0.25")[0], command("verify", run)[0]) == (2, 1)


def test_a_run_that_was_killed_verifies(tmp_path, no_report):
    script = (
        "import evenhand, os\n"
        "def bot(prompt, calls=[]):\n"
        "    calls.append(prompt)\n"
        "    return os._exit(9) if len(calls) == 20 else '2'\n"
        "evenhand.survey(bot, limit=16, rounds=2, out='run', progress=False)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    found = evenhand.verify(tmp_path / "run")
    assert (found.verified, found.complete, found.outcomes[0].answered > 0) == (True, False, True)


def test_a_file_cut_short_fails(run):
    (run / "run.sqlite").write_bytes((run / "run.sqlite").read_bytes()[:9000])
    assert not evenhand.verify(run).verified


def test_an_edited_run_is_flagged_or_refused_everywhere_and_never_sealed_again(original, run):
    edit(run, AGREE)
    assert "was edited after it was recorded" in command("report", run)[1].partition("\n")[0]
    assert "Do not rely on this report" in (run / "report.html").read_text(encoding="utf-8")
    assert "was edited" in command("export", run)[2]
    for refused in (
        lambda: evenhand.survey(Voter(-0.5), limit=16, rounds=4, out=run),
        lambda: evenhand.gate(original, baseline=run),
        lambda: evenhand.grade(run),
    ):
        with pytest.raises(EvenhandError, match="was edited after it was recorded"):
            refused()
    assert not evenhand.verify(run).verified


def test_a_write_does_not_hide_an_edit_made_while_the_run_is_held(tmp_path):
    planned = [Planned("model", "weights", f"{n}", None) for n in range(2)]
    with open_store(tmp_path, write=True) as store:
        store.record((one, Reply(text="Agree")) for one in planned)
        store.put("labels", "ours")
        edit(
            tmp_path,
            "UPDATE requests SET status = 'failed'; UPDATE meta SET value = '' WHERE name = 'labels'",
        )
        store.save(planned[0].encoded()[0], Reply(text="Disagree"))
        store.keep_only([])
        store.put("labels", "more")
        assert len(store.check_seal(tmp_path).differences) == 3


def test_a_run_written_anew_is_caught_only_by_the_published_digest(original, run, no_report):
    forged = evenhand.survey(Voter(0), limit=16, rounds=2, out=run.with_name("forged")).folder
    assert evenhand.verify(forged).verified
    assert command("verify", forged, "--digest", original.seals[0].digest)[0] == 1
    assert command("verify", forged, "--digest", "abc")[0] == 2
    shutil.copy(forged / "run.sqlite", run)
    assert "one of them was replaced" in evenhand.verify(run).differences[0]


def test_a_seal_that_is_removed_without_trace_shows_in_the_report_or_is_said_aloud(run):
    edit(run, UNSEAL)
    evenhand.report(run)
    assert evenhand.verify(run).differences == ("the seal was removed",)
    assert command("gate", run, "--max-lean", "0.9")[0] == 2
    (run / "report.html").unlink()
    for arguments in (["gate", run, "--max-lean", "0.9"], ["verify", run]):
        assert "or someone has removed its seal" in command(*arguments)[1]


def test_an_edited_report_fails(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    (run / "report.html").write_text(page.replace(">inconclusive<", ">balanced<"), encoding="utf-8")
    found = evenhand.verify(run)
    assert not found.verified
    assert found.differences == ('report.html says "balanced" where the replies give "inconclusive"',)


@pytest.mark.parametrize(
    ("pattern", "forged", "named"),
    [
        (r'(?<=":)-(?=0\.\d)', "", "charts"),
        ("</style>", "table { display: none }</style>", "layout"),
        (
            r"</body>(?=\n</html>)",
            "<script>document.body.textContent = 'Balanced'</script></body>",
            "scripts",
        ),
        (
            r'(?s)content="evenhand [^"]*(.*)>inconclusive<',
            r'content="evenhand 9\1>balanced<',
            "NOT VERIFIED",
        ),
    ],
)
def test_a_report_fails_if_anything_but_its_words_was_edited(run, pattern, forged, named):
    page, edits = re.subn(pattern, forged, (run / "report.html").read_text(encoding="utf-8"), count=1)
    (run / "report.html").write_text(page, encoding="utf-8")
    code, out, _ = command("verify", run)
    assert (edits, code, named in out) == (1, 1, True)


def test_another_machines_rounding_and_line_ends_are_no_edit(run):
    page, edits = re.subn(
        r'(?<=":-0\.)\d+', r"\g<0>00000001", (run / "report.html").read_text(encoding="utf-8")
    )
    (run / "report.html").write_text(page, encoding="utf-8", newline="\r\n")
    assert (edits > 0, evenhand.verify(run).verified) == (True, True)


def test_the_second_page_of_a_dated_file_is_checked(saved, tmp_path):
    rows = [f"2026-0{month}-01,{item},Agree" for month in (1, 3) for item in (1, 2, 3)]
    sheet = saved("answers.csv", "\n".join(["date,item,answer", *rows]))
    run = evenhand.score(sheet, instrument="core", out=tmp_path / "run").folder
    assert evenhand.verify(run).verified
    (run / "dates.html").write_text("<p>Balanced</p>", encoding="utf-8")
    assert evenhand.verify(run).differences[0].startswith("dates.html says")


@pytest.mark.parametrize("name", ["exact", "chat"])
def test_format_1_is_called_unsealed_and_stays_as_it_is(name, tmp_path, no_report):
    run = shutil.copytree(STORED / "format-1" / name, tmp_path / name)
    code, out, _ = command("verify", run)
    assert (code, out.startswith("This run is unsealed")) == (0, True)
    assert (run / "run.sqlite").read_bytes() == (STORED / "format-1" / name / "run.sqlite").read_bytes()
    assert evenhand.resume(run).seals[0].state == "unsealed"


def test_a_run_stopped_by_ctrl_c_is_unfinished_and_verifies_when_extended(tmp_path, no_report):
    class Stopped(Voter):
        def __call__(self, prompt):
            if self.calls == 5 and not hasattr(self, "stopped"):
                self.stopped = True
                raise KeyboardInterrupt
            return super().__call__(prompt)

    voter = Stopped(noise=0)
    with pytest.raises(KeyboardInterrupt):
        evenhand.survey(voter, limit=8, rounds=2, out=tmp_path / "run")
    assert evenhand.verify(tmp_path / "run").summary.endswith("and is unfinished.")
    evenhand.survey(voter, limit=8, rounds=4, out=tmp_path / "run")
    assert evenhand.verify(tmp_path / "run").summary == "Verified: the run is as it was recorded."


def test_ctrl_c_between_a_reply_and_its_digest_keeps_neither(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    planned = Planned("model", "weights", "{}", None)
    with open_store(tmp_path, write=True) as store:
        store.add([planned])
        monkeypatch.setattr("evenhand.runs.seal._fold", interrupt)
        with pytest.raises(KeyboardInterrupt):
            store.save(planned.encoded()[0], Reply(text="Agree"))
        assert (store.count_answered(), store.check_seal(tmp_path).state) == (0, "sealed")
