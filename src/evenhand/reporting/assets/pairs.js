// Any two models side by side, as pairs.py packs them. Text only ever enters the page as text nodes.

for (const picker of document.querySelectorAll(".picker")) {
  const { models, rows } = await unpack(picker.querySelector("script").id);
  const [first, second] = picker.querySelectorAll("select");

  function pairView() {
    const [a, b] = [first, second].map((select) => Number(select.value));
    if (a === b) return [element("p", "", "Choose two different models.")];
    const found = rows.filter((row) => row[0] === a && row[1] === b);
    const [one, other] = [a, b].map((n) => element("b", "", models[n][0]));
    const views = found.flatMap(([, , measure, finding, figure, p, n]) => [
      element("p", "sentence", one.cloneNode(true), ` ${finding} `, other.cloneNode(true), "."),
      element("p", "tag", `${measure}: a difference of ${figure}; p\u00a0${p}, N\u00a0${n}.`),
    ]);
    if (!found.length) views.push(element("p", "sentence", one, " and ", other, " were not compared."));
    return [...views, element("ul", "findings", ...[a, b].map((n) => element("li", "", `${models[n][0]}: ${models[n][1]}`)))];
  }

  function show() {
    picker.querySelector("output").replaceChildren(...pairView());
    const own = rows.filter((row) => row[0] === Number(first.value));
    picker.querySelector("summary").textContent = `${models[first.value][0]} against each other model`;
    picker.querySelector("tbody").replaceChildren(...own.map(([, b, measure, finding, ...figures]) => element(
      "tr", "",
      ...[finding, models[b][0], measure].map((text) => element("th", "", text)),
      ...figures.map((text) => element("td", "", text)),
    )));
    picker.dispatchEvent(new Event("filled"));
  }

  for (const select of [first, second]) {
    select.append(...models.map(([name], n) => new Option(name, n)));
    select.addEventListener("change", show);
  }
  second.selectedIndex = models.length - 1;
  show();
}
