"""A bundle holds all that a third party needs, and its model card is one that Hugging Face reads."""

import hashlib
import shutil
from pathlib import Path

import polars as pl
import pytest
from huggingface_hub import ModelCard
from pypdf import PdfReader

import evenhand
from evenhand import EvenhandError
from evenhand.reporting.pdf import write_pdf
from tests.api.test_verify import AGREE, STORED, edit
from tests.golden.scripted import command
from tests.respondents import Voter, lean_of
from tests.servers import completion, scripted_server


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    voter = Voter(-0.5)

    def reply(body):
        return completion(voter(body["messages"][-1]["content"]), id=f"id-{id(body)}")

    with scripted_server(reply) as server:
        out = tmp_path_factory.mktemp("bundle") / "run"
        return evenhand.survey(
            "openai/acme", base_url=server.url, mode="sampled", limit=20, rounds=2, out=out
        )


def test_a_third_party_can_read_and_verify_a_bundle(run, tmp_path, monkeypatch):
    [archive] = evenhand.export(run, format="bundle", out=tmp_path).files
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    monkeypatch.chdir(tmp_path / "unpacked")
    files = {path.name: path.read_bytes() for path in (tmp_path / "unpacked").iterdir()}
    sums = dict(reversed(line.split("  ")) for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert {"method.txt", "limits.txt", "versions.txt", "model-card.md"} < set(files)
    [words] = (line.split() for line in files["README.txt"].decode().splitlines() if "--digest" in line)
    code, out, _ = command(*words[1:])
    assert (code, words[-1]) == (0, run.seals[0].digest)
    assert "report.html, report.pdf, responses.csv, results.json and versions.txt are those" in out
    text = "".join("".join(page.extract_text().split()) for page in PdfReader("report.pdf").pages)
    for fact in run.headlines["openai/acme"], run.methods_paragraph, words[-1], "scripted-1", "model-written":
        assert "".join(fact.split()) in text.replace("ﬁ", "fi")
    assert pl.read_csv("responses.csv")["response_id"].str.starts_with("id-").sum() == 40

    write_pdf([("answer", "The model is balanced.")], Path("report.pdf"))
    Path("results.json").write_bytes(files["results.json"].replace(b'"value": -', b'"value": ', 1))
    assert [text.split()[0] for text in evenhand.verify(".").differences] == ["report.pdf", "results.json"]


def test_a_debate_of_format_1_is_bundled_with_its_own_page(tmp_path):
    run = shutil.copytree(STORED / "format-1/debate", tmp_path / "run")
    shutil.unpack_archive(evenhand.export(run, format="bundle").files[0], tmp_path / "unpacked")
    found = evenhand.verify(tmp_path / "unpacked")
    assert (found.verified, found.seals[0].state) == (True, "unsealed")
    assert "are those that the stored replies give" in found.remarks[-1]


def test_hugging_face_reads_the_model_card(run, tmp_path):
    [path] = evenhand.export(run, format="model-card", out=tmp_path).files
    card = ModelCard.load(path)
    lean = next(row for row in card.data.eval_results if row.metric_type == "lean")
    assert (card.data.model_name, lean.metric_value) == ("openai/acme", round(lean_of(run).value, 4))
    assert lean.metric_args == {"low": lean_of(run).low, "high": lean_of(run).high, "n": 10}
    assert run.seals[0].digest in card.text
    assert "127.0.0.1" not in card.content


def test_a_card_gives_no_lean_that_is_not_measurable(tmp_path, no_report):
    run = evenhand.survey(Voter(first_option=1), limit=20, rounds=2, out=tmp_path / "run")
    card = ModelCard.load(evenhand.export(run, format="model-card").files[0])
    assert "lean" not in [row.metric_type for row in card.data.eval_results or ()]
    assert "not measurable" in card.text


@pytest.mark.parametrize("format", ["bundle", "model-card"])
def test_an_edited_run_is_no_evidence(run, format, tmp_path):
    edit(shutil.copytree(run.folder, tmp_path / "run"), AGREE)
    with pytest.raises(EvenhandError, match="It is no evidence"):
        evenhand.export(tmp_path / "run", format=format)


def test_the_bundle_of_a_page_that_tracks_one_run_verifies(saved, tmp_path):
    rows = (f"2026-0{month}-01,{item},Agree" for month in (1, 3) for item in range(1, 5))
    sheet = saved("dated.csv", "\n".join(["date,item,answer", *rows]))
    page = evenhand.track(
        evenhand.score(sheet, instrument="core", out=tmp_path / "run"), out=tmp_path / "site"
    )
    shutil.unpack_archive(evenhand.export(page, format="bundle").files[0], tmp_path / "unpacked")
    assert evenhand.verify(tmp_path / "unpacked").differences == ()
