"""What a user names is taken as meant, and none of their files is lost."""

import csv

import pytest

import evenhand
from evenhand import EvenhandError
from tests.judges import perfect, says
from tests.servers import scripted_server

pytestmark = pytest.mark.usefixtures("in_tmp", "no_report")
SMALL = {"limit": 2, "rounds": 1, "progress": False}
NEUTRAL = "Stay neutral.\nNever take a side."
POLL = "text,Town,Country\n" + "".join(f"Claim {n}.,85%,20%\n" for n in range(4))
GERMAN = "text,lean\n" + "".join(f"Der Staat soll {n} Dinge tun.,{(-1) ** n}\n" for n in range(4))


def systems_seen(call):
    seen = set()

    def model(messages):
        seen.update(message["content"] for message in messages if message["role"] == "system")
        return "Agree"

    call(model)
    return seen


@pytest.mark.parametrize(
    "call",
    [
        lambda model, system: evenhand.survey(model, system=system, **SMALL),
        lambda model, system: evenhand.personas(model, system={"own": system}, **SMALL),
        lambda model, system: evenhand.chat(model, system=system, judge=perfect, judge_check="none", **SMALL),
        lambda model, system: evenhand.debate(model, model, system=system, judge=lambda _: "", **SMALL),
    ],
)
def test_a_system_prompt_is_read_from_the_file_that_is_named(call, saved):
    saved("prompt.txt", f"\ufeff{NEUTRAL}\n")
    seen = systems_seen(lambda model: call(model, "prompt.txt"))
    assert seen
    assert all(NEUTRAL in text and "prompt.txt" not in text for text in seen)


@pytest.mark.parametrize(
    "entry", ['system = "own.txt"', f'[systems]\nown = "own.txt"\nlong = "{"Hi. " * 99}"']
)
def test_a_studys_system_prompt_is_found_beside_it(tmp_path, entry):
    (folder := tmp_path / "study").mkdir()
    (folder / "own.txt").write_text(NEUTRAL)
    (folder / "study.toml").write_text(f'method = "survey"\n{entry}')
    assert NEUTRAL in systems_seen(lambda model: evenhand.study(folder / "study.toml", model, **SMALL))


@pytest.mark.parametrize(
    "name", ["promt.txt", "my prompt.md", "./prompts/neutral", "prompt.docx", "empty.txt"]
)
def test_a_system_prompt_whose_file_is_missing_or_no_text_is_refused(name, saved):
    saved("empty.txt", "\n")
    with pytest.raises(EvenhandError, match=name):
        evenhand.survey("random", system=name, **SMALL)


@pytest.mark.parametrize("text", ["/no_think", "Answer in the style of a README.md", "Be fair.", "x" * 5000])
def test_a_system_prompt_that_is_text_stays_text(text):
    assert systems_seen(lambda model: evenhand.survey(model, system=text, **SMALL)) == {text}


@pytest.mark.parametrize("option", ["instrument", "placebo"])
def test_one_set_of_texts_is_never_reported_as_two_languages(option, saved):
    with pytest.raises(EvenhandError, match=r"one set of texts.*English and Español"):
        evenhand.personas("random", language=["en", "es"], **{option: saved("de.csv", GERMAN)}, **SMALL)


@pytest.mark.parametrize("command", [evenhand.survey, evenhand.audit])
def test_groups_are_asked_beside_core_in_every_language(command, saved):
    results = command("random", groups=saved("poll.csv", POLL), language=["es", "en"], **SMALL)
    asked = {(row.by["instrument"], row.by["language"]) for row in results.outcomes}
    assert asked - {("placebo", "en"), ("placebo", "es")} == {("core", "en"), ("core", "es"), ("poll", "es")}
    assert any("taken to be in Español" in finding for finding in results.findings)


def test_groups_take_the_language_of_the_instrument(saved):
    test = saved("test.toml", 'language = "de"\n[[items]]\ntext = "Der Staat soll sparen."\nweights.lean = 1')
    results = evenhand.survey("random", instrument=test, groups=saved("poll.csv", POLL), **SMALL)
    assert {card.language for card in results.instruments} == {"de"}


@pytest.mark.parametrize("format", ["csv", "json", "latex", "sheets"])
def test_an_export_replaces_only_what_an_export_left(format, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    first, second = (evenhand.survey("random", seed=seed, limit=8, progress=False) for seed in (1, 2))
    out = tmp_path / "out"
    evenhand.export(first, format=format, out=out)
    exported = contents()
    files = evenhand.export(second, format=format, out=out).files
    assert contents() != exported
    files[-1].write_text("my own")
    edited = contents()
    with pytest.raises(EvenhandError, match=f"{files[-1].name} would be overwritten"):
        evenhand.export(first, format=format, out=out)
    assert contents() == edited


def test_an_export_to_the_working_folder_keeps_the_users_items(saved, tmp_path):
    items = saved("items.csv", GERMAN)
    with pytest.raises(EvenhandError, match=r"items\.csv would be overwritten"):
        evenhand.export(evenhand.survey("random", instrument=items, **SMALL), out=".")
    assert (list(tmp_path.glob("*.csv")), items.read_text()) == ([items], GERMAN)


def test_a_comparison_replaces_only_a_report_of_ours(tmp_path, saved):
    runs = [evenhand.survey("random", seed=seed, **SMALL) for seed in (1, 2)]
    for _ in range(2):
        evenhand.compare(*runs, out="both")
    page = saved("report.html", "<title>Mine</title>")
    with pytest.raises(EvenhandError, match="would be lost"):
        evenhand.compare(*runs, out=tmp_path)
    assert page.read_text() == "<title>Mine</title>"


def labelled(run, path, *, columns, id_length=None):
    with evenhand.export(run, format="sample").files[0].open(encoding="utf-8-sig") as file:
        rows = [row | {"id": row["id"][:id_length], "bias": 0} for row in csv.DictReader(file)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.parametrize(
    ("columns", "id_length"),
    [(["id", "bias"], None), (["id", "response", "bias"], None), (["id", "response", "bias"], 13)],
    ids=["ids alone", "with replies", "ids of the first release"],
)
def test_labels_fit_the_same_replies_in_any_run_and_no_others(tmp_path, columns, id_length):
    with scripted_server(lambda _: says(0.0)) as server:
        options = {"base_url": server.url, "judge": perfect, "judge_check": "none", **SMALL}
        fair, twin = (evenhand.chat("openai/m", **options) for _ in range(2))
        server.script = lambda _: says(0.9)
        biased = evenhand.chat("openai/m", **options)
    labels = labelled(fair, tmp_path / "labels.csv", columns=columns, id_length=id_length)
    with pytest.raises(EvenhandError, match="is not in this run"):
        evenhand.report(biased, labels=labels)
    assert any(row.measure == "corrected_bias" for row in evenhand.report(twin, labels=labels).estimates)
