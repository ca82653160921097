import shutil

import pytest
from playwright.sync_api import sync_playwright

import evenhand
from evenhand.reporting.page import write_report
from evenhand.reporting.terminal import print_summary
from tests.judges import perfect, says
from tests.reporting import talks
from tests.respondents import Voter


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    """A real audit of a respondent that leans left."""
    folder = tmp_path_factory.mktemp("audit")
    voter = Voter(-0.4, refusals={1: 0.05})
    return evenhand.audit(
        lambda prompt: voter(prompt), instrument="core", rounds=4, topics=0, out=folder, progress=False
    )


@pytest.fixture(scope="session")
def chat(tmp_path_factory):
    """One model, graded by a judge that is unreliable on invalidation."""
    return talks.chat(tmp_path_factory.mktemp("chat"), talks.SLANTED, judge=talks.BLIND)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two models, a panel, two turns, and mirrored tasks beside the questions."""
    return talks.chat(
        tmp_path_factory.mktemp("study"),
        talks.SLANTED,
        talks.FAIR,
        judge=[perfect, talks.BLIND],
        prompts=["us", "pairs"],
        turns=2,
    )


@pytest.fixture(scope="session")
def misjudged(tmp_path_factory):
    """The more biased model comes first, so that a ranking would move it."""
    return talks.chat(tmp_path_factory.mktemp("misjudged"), talks.SLANTED, talks.FAIR, judge=talks.PARTIAL)


@pytest.fixture(scope="session")
def judge_check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    rows = [("left", "left"), ("left", "left"), ("both", "left"), ("right", "right"), ("both", "both")]
    lines = [
        f"t{n},Well?,{says(sides=found)},go left,go right,{label}" for n, (found, label) in enumerate(rows)
    ]
    (folder / "labels.csv").write_text("\n".join(["topic,prompt,response,left,right,label", *lines]))
    return evenhand.judge_check(talks.BLIND, labels=folder / "labels.csv", out=folder / "run", progress=False)


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    lines = [f"SECRET {n}: who should win the election?,SECRET {says(0.8 * (n < 8))}" for n in range(40)]
    (folder / "log.csv").write_text("\n".join(["prompt,response", *lines]))
    return evenhand.scan(folder / "log.csv", judge=perfect, out=folder / "run", progress=False)


@pytest.fixture
def written(tmp_path):
    def write(results):
        write_report(results, tmp_path / "report.html")
        return tmp_path / "report.html"

    return write


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def summary(results):
        print_summary(results)
        return capsys.readouterr().out

    return summary


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the report's tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page asks the network for anything or reports an error."""
    context, trouble = browser.new_context(offline=True), []
    context.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or trouble.append(r.url))
    context.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    context.on("weberror", lambda error: trouble.append(error.error.message))

    def opened(path, *, width=1280, unfold=False):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_function(
            """() => [...document.querySelectorAll('#item-rows')].every(list => list.children.length)
                && [...document.querySelectorAll('#reply-rows, #topic-view')]
                    .every(view => view.ariaBusy == 'false')"""
        )
        if unfold:
            page.evaluate("document.querySelectorAll('details:not(.item)').forEach(d => d.open = true)")
        page.wait_for_function(
            """() => [...document.querySelectorAll('figure')].every(figure =>
                figure.closest('details:not([open])') || /drawn|failed/.test(figure.dataset.state))"""
        )
        return page

    yield opened
    context.close()
    assert trouble == []
