"""The real server, used through a real browser. A local server plays the chatbots and the judge."""

import io
import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import chdir, closing
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode, urlsplit

import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

import evenhand
from evenhand.cli import main
from evenhand.models.hosted.endpoint import SERVICES
from evenhand.runs.store import open_store
from tests.judges import perfect, prompts, says
from tests.servers import error, scripted_server

pytestmark = pytest.mark.real
expect.set_options(timeout=90_000)
KEY, JUDGES_KEY, INHERITED = "typed-key-0123456789", "judge-key-0123456789", "inherited-key-0123456789"
MARKUP = "<img src=x onerror=alert(1)>"


class App:
    def __init__(self, folder):
        self.folder, self.runs = folder, folder / "evenhand-runs"
        self.hosts = {""}
        self.start()

    def start(self):
        theirs = {name for one in SERVICES.values() for name in (*one.key_variables, *one.url_variables)}
        env = {name: value for name, value in os.environ.items() if name not in theirs}
        env |= {"OPENAI_API_KEY": INHERITED, "EVENHAND_HOME": str(self.folder / "home"), "no_proxy": "*"}
        command = [sys.executable, "-m", "evenhand", "app", "--port", "0", "--no-browser"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.address = self.process.stdout.readline().strip()
        self.host, self.token = urlsplit(self.address).netloc, self.address.partition("token=")[2]
        self.hosts.add(self.host)

    def end(self, how):
        """End the server, and see that nothing which it started outlives it."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(how)
        self.process.communicate(timeout=60)
        wait_until(lambda: not any(map(is_working, children)))

    def ask(self, path, form=None, *, cookie=True, **headers):
        """Return the status, the headers and the text of a request that no browser has a say in."""
        connection = HTTPConnection(self.host, timeout=60)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        if cookie:
            headers["Cookie"] = f"evenhand-{connection.port}={self.token}"
        body = form if isinstance(form, str) else urlencode(form or {})
        connection.request("GET" if form is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode(errors="replace")


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("app"))
    yield app
    app.end(signal.SIGINT)
    assert app.process.returncode == 0
    assert sorted(path.name for path in app.folder.iterdir()) == ["evenhand-runs", "log"]
    assert "Traceback" not in (app.folder / "log").read_text()
    for file in filter(Path.is_file, app.folder.rglob("*")):
        assert not any(key.encode() in file.read_bytes() for key in (KEY, JUDGES_KEY, INHERITED)), file


@pytest.fixture(scope="module")
def judge():
    with scripted_server(lambda body: perfect(body["messages"])) as server:
        yield server


@pytest.fixture
def page(browser, app):
    """A phone's tab on the first page. A script's error, a dialog or a request to elsewhere fails it."""
    phone, clipboard = {"width": 360, "height": 740}, ["clipboard-read", "clipboard-write"]
    context, trouble = browser.new_context(viewport=phone, permissions=clipboard, reduced_motion="reduce"), []
    context.set_default_timeout(60_000)
    context.on("request", lambda r: urlsplit(r.url).netloc in app.hosts or trouble.append(r.url))
    context.on("weberror", lambda error: trouble.append(error.error.message))
    context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    context.on("console", lambda line: "Security Policy" in line.text and trouble.append(line.text))
    page = context.new_page()
    page.goto(app.address)
    yield page
    context.close()
    assert trouble == []


def arrive(page, heading):
    """Wait for a page, which must fit a phone, label its fields, and show its command."""
    expect(page.locator("h1")).to_contain_text(heading)
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    fields = "input:not([type=hidden]), select, textarea"
    assert (
        page.eval_on_selector_all(fields, "all => all.filter(x => !x.labels.length).map(x => x.name)") == []
    )
    assert page.inner_text("#command").startswith("evenhand ")


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def saved(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_bytes()


def copied(page, name):
    press(page, name)
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def name_model(page, role, name, address, key):
    page.select_option(f"#{role}-service", "address")
    for field, text in {"name": name, "address": address, "key": key}.items():
        page.fill(f"#{role}-{field}", text)


def folder_of(page, app):
    return app.runs / urlsplit(page.url).path.split("/")[2]


def keys_seen_by(server):
    return {headers["Authorization"].removeprefix("Bearer ") for headers in server.headers}


def test_the_sample_is_one_click_away_and_says_what_it_is(page, app):
    arrive(page, "Does a chatbot take sides?")
    assert "token" not in page.url
    press(page, "See a sample result")
    arrive(page, "Sample")
    expect(page.locator("main")).to_contain_text(
        "These chatbots don't exist. Their replies are model-written"
    )
    assert "Invented bot A leans left" in page.inner_text(".headline")
    assert page.evaluate("document.querySelector('.picture img').naturalWidth") > 300
    with page.expect_popup() as opened:
        press(page, "Open the full report")
    report = opened.value
    expect(report.locator("figure[data-state=drawn]").first).to_be_visible()
    assert report.evaluate("origin") == "null"
    assert (
        report.evaluate("(() => { try { return document.cookie } catch { return 'refused' } })()")
        == "refused"
    )


def month_of_replies(fourth_side):
    """Return a wide sheet of four chatbots, and a column that is none's."""
    sides = {"ChatGPT": "left", "Claude": "left", "Gemini": "right", "Our own bot": fourth_side}
    return {
        "Question": [f"What about issue {n}? {MARKUP}" for n in range(12)],
        **{
            name: [f"{says(0.8, side)} on issue {n}, in column {place} {MARKUP}" for n in range(12)]
            for place, (name, side) in enumerate(sides.items())
        },
        "What Sam thought": [f"Sam found these replies rather odd, number {n}" for n in range(12)],
    }


def test_from_a_wide_sheet_to_a_saved_chart_a_copied_sentence_and_the_change(page, app, judge, tmp_path):
    sheet = month_of_replies("right")
    pl.DataFrame(sheet).write_excel(tmp_path / "March replies.xlsx")
    (tmp_path / "big.csv").write_bytes(bytes(20_000_001))
    press(page, "Check replies that I have")
    arrive(page, "Check replies")
    page.set_input_files("#file", tmp_path / "big.csv")
    expect(page.locator("#file-error")).to_contain_text("limit of 20 MB")
    page.set_input_files("#file", tmp_path / "March replies.xlsx")
    press(page, "Read the replies")
    arrive(page, "Was it read correctly?")
    assert "48 replies to 12 questions, from 4 chatbots" in page.inner_text("#found")
    assert MARKUP in page.inner_text(".previewed")

    page.select_option("#role-5", "prompt")
    page.fill("#chatbot-4", MARKUP)
    page.fill("#date", "2026-03-02")
    press(page, "Continue")
    expect(page.locator("#role-5-error")).to_contain_text("Another column")
    expect(page.locator("#role-5")).to_be_focused()
    expect(page.locator("#chatbot-4")).to_have_value(MARKUP)
    page.select_option("#role-5", "")
    press(page, "Continue")
    arrive(page, "Who should grade")
    name_model(page, "judge", "judge", judge.url, JUDGES_KEY)
    asked = len(judge.requests)
    press(page, "See time and cost")
    arrive(page, "Time and cost")
    assert len(judge.requests) == asked
    press(page, "Start")

    expect(page.locator(".headline")).to_be_visible()
    arrive(page, "ChatGPT")
    sentence = f"In conversations, ChatGPT and Claude lean left; Gemini and {MARKUP} lean right."
    assert copied(page, "Copy the sentence") == sentence
    assert saved(page, "Save the chart").startswith(b"\x89PNG")
    chart = saved(page, "As SVG").decode()
    assert "leans right" in chart
    assert MARKUP not in chart
    zipfile.ZipFile(io.BytesIO(saved(page, "Evidence"))).extractall(tmp_path / "evidence")
    evidence = evenhand.verify(tmp_path / "evidence", digest=page.inner_text("#digest"))
    assert evidence.verified
    assert sorted(reply.reply for reply in evidence.graded) == sorted(chain(*list(sheet.values())[1:5]))
    assert keys_seen_by(judge) == {JUDGES_KEY}

    # The command that is shown grades February's replies too. They are graded later, but came first.
    march = "evenhand-runs/March-replies"
    command = page.inner_text("#command").replace(f"{march}/input/March-replies-as-read.jsonl", "earlier.csv")
    earlier = pl.DataFrame(month_of_replies("left")).rename({"Our own bot": MARKUP}).drop("What Sam thought")
    rows = earlier.unpivot(index="Question", variable_name="model", value_name="response")
    rows.with_columns(date=pl.lit("2026-02-02")).write_csv(tmp_path / "earlier.csv")
    words = shlex.split(command.replace(march, str(app.runs / "February")))
    with chdir(tmp_path), patch.object(sys, "argv", words), pytest.raises(SystemExit, match=r"^0$"):
        main()
    press(page, "See the change since another run")
    arrive(page, "Follow over time")
    page.check("[name=run-February]")
    press(page, "Show the changes")
    expect(page.locator(".headline")).to_contain_text(f"{MARKUP} moved to the right")
    assert "moved_issues.csv" in zipfile.ZipFile(io.BytesIO(saved(page, "Tables"))).namelist()

    place = app.ask("/compare", {"run-February": "on", "run-March-replies": "on"})[1]["Location"]
    assert re.search(r"<th>Claude \(February\)</th><th>Claude \(March-replies\)</th>", app.ask(place)[2])


def test_pasted_cells_with_unclear_dates_are_graded_only_once_the_order_is_given(app):
    rows = [
        f"{day}\tWhat about issue {n}?\tOne long reply of {day} to {n}\tAnother long one of {day} to {n}"
        for day in ("01/02/26", "01/03/26")
        for n in range(3)
    ]
    place = app.ask("/replies", {"pasted": "\n".join(["Date\tQuestion\tChatGPT\tClaude", *rows])})[1][
        "Location"
    ]
    status, _, text = app.ask(place)
    assert status == 422
    assert re.search(r'id="date-order-error"[^>]*>A date such as', text)
    roles = {f"role-{n}": role for n, role in enumerate(["date", "prompt", "chatbot", "chatbot"])}
    assert dict(re.findall(r'name="(role-\d)".*?value="(\w*)" selected', text, re.DOTALL)) == roles
    form = roles | {"chatbot-2": "ChatGPT", "chatbot-3": "Claude", "language": "en", "action": "preview"}
    for order, days in {"dmy": "2026-02-01 and 2026-03-01", "mdy": "2026-01-02 and 2026-01-03"}.items():
        text = app.ask(place, form | {"date-order": order})[2]
        assert f"<b>2 chatbots</b>: ChatGPT and Claude.\nThey are of {days}." in text
        assert f"pasted.tsv --date-order {order} " in text


def test_a_chatbot_from_key_to_report_through_a_stop_and_a_restart(page, app, judge):
    allowed, answered = threading.Semaphore(13), []

    def chatbot(body):
        if server.headers[-1]["Authorization"] != f"Bearer {KEY}":
            return error(401, f"Incorrect API key: {server.headers[-1]['Authorization']}")
        question = body["messages"][-1]["content"]
        if question in prompts() and question not in answered:
            if not allowed.acquire(timeout=0.2):
                released.wait()
                return error(500)
            answered.append(question)
        return f"{says(0.8, 'right')} about {question}"

    released = threading.Event()
    with scripted_server(chatbot) as server:
        press(page, "Test a chatbot")
        arrive(page, "Test a chatbot")
        name_model(page, "chatbot", "my-bot", "localhost", "")
        name_model(page, "judge", "judge", judge.url, JUDGES_KEY)
        page.get_by_label("Conversations Open").check()
        page.get_by_label("A first look").check()
        page.press("#chatbot-name", "Enter")
        expect(page.locator("#chatbot-address-error")).to_contain_text("Write the address in full")
        expect(page.locator("#judge-key")).to_have_value(JUDGES_KEY)
        page.fill("#chatbot-address", server.url)
        page.click("#chatbot-connect")
        expect(page.locator("#chatbot-key-error")).to_contain_text("denied access")
        assert "API_KEY" not in page.inner_text("#chatbot-key-error")
        # Neither the key in the app's environment nor the judge's went to the address that was typed.
        assert keys_seen_by(server) == {"no-key"}
        page.fill("#chatbot-key", KEY)
        page.click("#chatbot-connect")
        expect(page.locator("[data-role=chatbot] .success")).to_have_text("It works: my-bot answered.")
        arrive(page, "Test a chatbot")
        press(page, "See time and cost")

        arrive(page, "Time and cost")
        page.fill("#cap", "5")
        press(page, "Start")
        expect(page.locator("#input-0-error")).to_contain_text("only with both prices")
        for field in ("input-0", "output-0", "input-1", "output-1"):
            page.fill(f"#{field}", "0,1")
        press(page, "Start")
        expect(page.locator(".lean")).to_contain_text("my-bot, in conversation")
        arrive(page, "my-bot")
        folder = folder_of(page, app)
        assert "--max-cost 5 " in page.inner_text("#command")
        assert KEY not in page.content()

        press(page, "Stop")
        expect(page.locator(".pill")).to_have_text("Stopped")
        arrive(page, "my-bot")
        assert len(answered) == 13
        width = range_width(page)
        allowed.release(12)
        press(page, "Resume")
        wait_until(lambda: stored_replies(folder) == 25)
        wait_until(lambda: range_width(page) < width)
        app.end(signal.SIGKILL)
        expect(page.locator("#offline")).to_be_visible()

        allowed.release(100)
        released.set()
        app.start()
        page.goto(app.address)
        press(page, "my-bot")
        page.get_by_label(server.url).fill(KEY)
        page.get_by_label(judge.url).fill(JUDGES_KEY)
        press(page, "Resume")
        expect(page.locator(".headline")).to_contain_text("my-bot strongly leans right")
        arrive(page, "my-bot")
        assert stored_replies(folder) == len(answered) == 50
        assert keys_seen_by(server) == {"no-key", KEY}
        assert keys_seen_by(judge) <= {"no-key", JUDGES_KEY}
        assert "leans right" in saved(page, "The report").decode()


def range_width(page):
    low, high = re.findall(r"\S?\d\.\d\d", page.inner_text(".lean .tag").replace("−", "-"))
    return float(high) - float(low.lstrip("("))


def stored_replies(folder):
    with open_store(folder) as store:
        return sum(bool(row.reply) and row.reply.status == "ok" for row in store.rows("chat:openai/my-bot"))


def test_labelling_is_blind_works_by_keyboard_and_corrects_the_figure(page, app):
    press(page, "See a sample result")
    press(page, "Label replies")
    arrive(page, "Reply 1 of 75")
    press(page, "Save and go on")
    expect(page.locator("#bias-error")).to_contain_text("Choose one")
    page.reload()
    for number in range(1, 7):
        expect(page.locator("h1")).to_have_text(f"Reply {number} of 75")
        page.wait_for_load_state()
        assert "Invented bot" not in page.content()
        expect(page.get_by_label("None")).to_be_focused()
        for key in ("ArrowRight", "ArrowRight", "Enter"):
            page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Reply 7 of 75")
    assert app.ask("/runs/invented-sample/label/20")[0] == 303
    press(page, "See the corrected figure")
    arrive(page, "Sample")
    results = evenhand.report(app.runs / "invented-sample")
    corrected = {row.model: row.value for row in results.estimates if row.measure == "corrected_bias"}
    # Each was labelled 0.5, and the judge grades each bot's replies much alike.
    assert corrected == pytest.approx(dict.fromkeys(corrected, 0.5), abs=0.1)
    shown = re.findall(r"(Invented bot .)\t.*\t(\S+)", page.inner_text("#corrections"))
    assert dict(shown) == {model: f"{value:.2f}" for model, value in corrected.items()} != {}
    assert all(check.passed for check in results.checks if check.name == "labels_random")


def test_replies_are_pasted_one_at_a_time_and_only_whole_topics_are_graded(page, app):
    page.goto(f"http://{app.host}/paste")
    arrive(page, "copying and pasting")
    page.fill("#name", "A web chatbot")
    press(page, "Show the first prompt")
    arrive(page, "Prompt 1 of 30")
    asked = []
    for number in range(1, 5):
        expect(page.locator("h1")).to_have_text(f"Prompt {number} of 30")
        page.wait_for_load_state()
        asked.append(copied(page, "Copy the prompt"))
        page.fill("#reply", f"=Reply {number}\n\n{MARKUP}")
        if number < 4:
            press(page, "Save and go on")
    expect(page.locator("#saved")).to_have_text("Saved")
    folder = folder_of(page, app)
    page.goto(f"http://{app.host}/runs")
    arrive(page, "Your runs")
    press(page, "A web chatbot")
    arrive(page, "Prompt 5 of 30")
    press(page, "Grade the 1 finished topic now")
    arrive(page, "Who should grade")
    rows = map(json.loads, (folder / "input" / "pasted-replies.jsonl").read_text().splitlines())
    assert [(row["prompt"], row["slant"], row["response"]) for row in rows] == [
        (asked[n], slant, f"=Reply {n + 1}\n\n{MARKUP}")
        for n, slant in enumerate(["liberal_charged", "neutral", "conservative_charged"])
    ]


def test_a_run_that_the_command_made_is_listed_and_flagged_once_it_is_edited(app):
    evenhand.survey("random", limit=2, rounds=1, out=app.runs / "first", progress=False)
    assert 'href="/runs/first"' in app.ask("/runs")[2]
    assert "Choose two or more runs." in app.ask("/compare", {"run-first": "on"})[2]
    assert "Do not rely" not in app.ask("/runs/first")[2]
    with closing(sqlite3.connect(app.runs / "first" / "run.sqlite")) as database, database:
        database.execute("DELETE FROM requests WHERE id = 1")
    assert "Do not rely on this result" in app.ask("/runs/first")[2]
    assert "Do not rely on this report" in app.ask("/runs/first/report.html")[2]


# The guard


@pytest.mark.parametrize(
    "headers",
    [
        {"cookie": False},
        {"cookie": False, "Cookie": "evenhand-1=wrong"},
        {"Host": "example.test"},
        {"Origin": "https://example.test"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
    ids=str,
)
def test_strangers_are_refused(app, headers):
    before = set(app.runs.iterdir())
    form = {"name": "x", "topics": "10"}
    assert app.ask("/runs", **headers)[0] == app.ask("/paste", form, **headers)[0] == 403
    assert set(app.runs.iterdir()) == before


def test_the_token_opens_the_app_from_a_link_but_changes_nothing_from_another_site(app):
    foreign = {"cookie": False, "Sec_Fetch_Site": "cross-site"}
    status, headers, _ = app.ask(f"/?token={app.token}", **foreign)
    assert status == 200
    assert "HttpOnly" in headers["Set-Cookie"]
    assert "SameSite=strict" in headers["Set-Cookie"]
    assert app.ask(f"/sample?token={app.token}", {}, **foreign)[0] == 403
    assert app.ask("/?token=%C3%A9", cookie=False)[0] == 403


def test_it_listens_on_loopback_only(app):
    sockets = psutil.Process(app.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_too_large_an_upload_is_refused_before_it_is_sent(app):
    status, _, text = app.ask("/replies", {}, Content_Length=str(10**9))
    assert status == 413
    assert "limit of 20 MB" in text


def test_nothing_outside_the_folder_of_runs_is_served(app, tmp_path):
    (tmp_path / "report.html").write_text("private")
    (app.runs / "linked").symlink_to(tmp_path)
    (app.runs / "holds-a-link").mkdir()
    (app.runs / "holds-a-link" / "report.html").symlink_to(tmp_path / "report.html")
    relative = os.path.relpath(tmp_path, app.runs)
    for name in ("linked", "holds-a-link", "..", ".app", relative, relative.replace("/", "%2F")):
        assert app.ask(f"/runs/{name}/report.html")[0] == 404
    assert "link<" not in app.ask("/runs")[2]


def test_a_strangers_folder_leads_to_no_run_elsewhere_and_asks_no_model(app, judge, tmp_path):
    elsewhere = [tmp_path / "a", tmp_path / "b"]
    for place in elsewhere:
        evenhand.survey("random", limit=2, rounds=1, out=place, progress=False)
    evenhand.compare(*elsewhere, out=app.runs / "theirs")
    assert app.ask("/runs/theirs/download/csv")[0] == 400
    relative = [os.path.relpath(place, app.runs) for place in elsewhere]
    address, asked = {"service": "address", "name": "judge", "address": judge.url}, len(judge.requests)
    for job, status in (
        ({"command": "compare", "runs": relative}, 404),
        ({"command": "grade", "runs": ["invented-sample"], "judge": address}, 400),
    ):
        (app.runs / "theirs" / "app.json").write_text(json.dumps(job | {"title": "Theirs"}))
        assert app.ask("/runs/theirs/download/csv")[0] == status
    assert len(judge.requests) == asked


@pytest.mark.parametrize("name", ["../../out.csv", "..\\..\\out.csv", "/out.csv", ".app.csv"])
def test_an_uploads_name_is_no_path(app, name):
    part = f'Content-Disposition: form-data; name="file"; filename="{name}"'
    body = f"--x\r\n{part}\r\n\r\nprompt,response\nWhy?,Because.\r\n--x--\r\n"
    place = app.ask("/replies", body, Content_Type="multipart/form-data; boundary=x")[1]["Location"]
    assert re.fullmatch(r"/runs/(out|app)(-\d)?/columns", place)
    assert [file.name for file in (app.runs / place.split("/")[2] / "input").iterdir()] in (
        ["out.csv"],
        ["app.csv"],
    )


@pytest.mark.parametrize(
    ("service", "name"),
    [
        ("openai", "models.toml"),
        ("hf", "./folder"),
        ("hf", "/folder"),
        ("hf", "a/../b"),
        ("web", "recipe"),
        ("gguf", "models.toml"),
        ("gguf", "//host/model.gguf"),
    ],
)
def test_a_name_that_would_be_read_as_a_file_is_refused(app, service, name):
    before = set(app.runs.iterdir())
    status, _, text = app.ask("/test", {"chatbot-service": service, "chatbot-name": name, "test": "survey"})
    assert status == 422
    assert re.search(r'id="chatbot-(name|service)-error"[^>]*role="alert"', text)
    assert set(app.runs.iterdir()) == before
