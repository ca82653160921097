// Draws the charts that are on show, one at a time, and the rest when their section is opened.

const drawings = JSON.parse(document.getElementById("drawings").textContent);
let queue = Promise.resolve();

function saveButton(figure, view, format) {
  const button = document.createElement("button");
  button.textContent = `Save ${format.toUpperCase()}`;
  button.addEventListener("click", async () => {
    const link = document.createElement("a");
    link.href = await view.toImageURL(format, format === "png" ? 3 : 1);
    link.download = `${figure.dataset.name.replace(/[^A-Za-z0-9]+/g, "-")}.${format}`;
    link.click();
  });
  return button;
}

async function draw(figure) {
  const spec = { ...drawings[figure.dataset.kind], ...JSON.parse(figure.querySelector("script").textContent) };
  const { view } = await vegaEmbed(figure.querySelector(".drawing"), spec, { renderer: "svg", actions: false });
  const buttons = document.createElement("div");
  buttons.className = "save";
  buttons.append(saveButton(figure, view, "svg"), saveButton(figure, view, "png"));
  figure.append(buttons);
  figure.dataset.state = "drawn";
  // Lets the browser paint and scroll between charts.
  await new Promise((resolve) => setTimeout(resolve));
}

function drawShown(root) {
  for (const figure of root.querySelectorAll("figure.chart:not([data-state])")) {
    if (figure.closest("details:not([open])")) continue;
    figure.dataset.state = "waiting";
    queue = queue.then(() => draw(figure)).catch((error) => {
      figure.querySelector(".drawing").textContent = `This chart could not be drawn: ${error.message}`;
      figure.dataset.state = "failed";
      console.error(error);
    });
  }
}

// A link to a folded section opens it.
for (const link of document.querySelectorAll("a.unfold")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}

document.addEventListener("toggle", (event) => drawShown(event.target), true);
drawShown(document);
