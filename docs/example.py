"""Renew the example report and the README's picture from an audit: `python docs/example.py RUN/report.html`.

The example holds its charts ready drawn, so that the repository holds no copy of the chart library.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
UNFOLD = "for (const part of document.querySelectorAll('details')) part.open = true"
ALL_DRAWN = "!document.querySelector('figure.chart:not([data-state=drawn])')"
WITH_DRAWN_CHARTS = """(source) => {
  const copy = new DOMParser().parseFromString(source, "text/html");
  const drawn = document.querySelectorAll("figure.chart");
  copy.querySelectorAll("figure.chart").forEach((figure, n) => figure.replaceWith(drawn[n]));
  for (const part of copy.querySelectorAll("figure script, figure .save, #drawings")) part.remove();
  for (const script of copy.querySelectorAll("script[type=module]")) {
    if (script.textContent.includes("vegaEmbed")) script.remove();
  }
  return `<!doctype html>\n${copy.documentElement.outerHTML}\n`;
}"""

if __name__ == "__main__":
    report = Path(sys.argv[1]).resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 1560})
        page.goto(report.as_uri())
        page.evaluate(UNFOLD)
        page.wait_for_function(ALL_DRAWN)
        page.screenshot(path=DOCS / "report.png")
        example = page.evaluate(WITH_DRAWN_CHARTS, report.read_text(encoding="utf-8"))
    (DOCS / "example-report.html").write_text(example, encoding="utf-8")
