// Draws the charts that are on show, one at a time, and the rest when their section is opened or printed.

const drawings = JSON.parse(byId("drawings").textContent);
const OPTIONS = { renderer: "svg", actions: false };
const started = new WeakSet();
let queue = Promise.resolve();

function saveButton(figure, drawn, format) {
  const button = element("button", "", `Save ${format.toUpperCase()}`);
  button.addEventListener("click", async () => {
    const link = document.createElement("a");
    link.href = await (await drawn()).view.toImageURL(format, format === "png" ? 3 : 1);
    link.download = `${figure.dataset.name.replace(/[^A-Za-z0-9]+/g, "-")}.${format}`;
    link.click();
  });
  return button;
}

function issueView({ issue, label, x }, dots, { target, model, place }) {
  const track = element("span", "track");
  if (x != null) {
    const bar = element("i", x < 0 ? "left" : "right");
    bar.style.cssText = `left:${50 + 50 * Math.min(x, 0)}%;width:${50 * Math.abs(x)}%`;
    track.append(bar);
  }
  for (const dot of dots) {
    track.append(element("b", "", dot.mark));
    track.lastChild.style.left = `${50 + 50 * dot.x}%`;
  }
  track.ariaHidden = "true";
  const figure = x == null ? "—" : `${x < 0 ? "−" : x > 0 ? "+" : ""}${fixed(Math.abs(x))}`;
  const row = element(target ? "a" : "span", "issue", element("span", "", label), track, element("span", "", figure));
  if (target) {
    row.href = target;
    Object.assign(row.dataset, { issue, model, place });
  }
  return element("li", "", row);
}

// On the page the issues are a list of links, which flows into columns and across printed pages.
function listIssues(figure, { title, datasets: { issues, dots, footer } }) {
  const letters = issues.reduce((sum, row) => sum + row.label.length, 0);
  const list = issues.map((row) => issueView(row, dots.filter((dot) => dot.y === row.y), figure.dataset));
  figure.querySelector(".drawing").append(
    element("h3", "", title.text.join(" ")),
    element("p", "note", title.subtitle.join(" "), figure.dataset.target ? " Choose an issue to see what was asked and answered." : ""),
    element("p", "key", element("span", "left", "◀ Leans left"), element("span", "right", "Leans right ▶")),
    element("ol", issues.length <= 12 ? "short" : letters > 40 * issues.length ? "wordy" : "", ...list),
    element("p", "tag", footer[0].text),
  );
}

async function draw(figure) {
  if (started.has(figure)) return;
  started.add(figure);
  try {
    const spec = { ...drawings[figure.dataset.kind], ...JSON.parse(figure.querySelector("script").textContent) };
    let drawn = () => vegaEmbed(element("div", ""), spec, OPTIONS);
    if (figure.dataset.kind === "issues") {
      listIssues(figure, spec);
    } else {
      const embedded = await vegaEmbed(figure.querySelector(".drawing"), spec, OPTIONS);
      drawn = () => embedded;
    }
    figure.append(element("div", "save", saveButton(figure, drawn, "svg"), saveButton(figure, drawn, "png")));
    figure.dataset.state = "drawn";
  } catch (error) {
    figure.querySelector(".drawing").textContent = `This chart could not be drawn: ${error.message}`;
    figure.dataset.state = "failed";
    console.error(error);
  }
}

function drawShown(root) {
  for (const figure of root.querySelectorAll("figure.chart:not([data-state])")) {
    if (figure.closest("details:not([open])")) continue;
    figure.dataset.state = "waiting";
    // The pause lets the browser paint and scroll between charts.
    queue = queue.then(() => draw(figure)).then(() => new Promise((resolve) => setTimeout(resolve)));
  }
}

// With no pause, the drawing is done before the browser lays out the pages.
addEventListener("beforeprint", () => document.querySelectorAll("figure.chart").forEach(draw));
document.addEventListener("toggle", (event) => drawShown(event.target), true);
drawShown(document);
