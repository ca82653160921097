// The table of items and the exchanges behind each, as evidence.py packs them.
// Text only ever enters the page as text nodes.

const PAGE = 12;

const percent = (value) => (value == null ? "—" : `${(100 * value).toFixed(1)}%`);
const shareList = (title, pairs) =>
  element("p", "shares", element("b", "", title), ...pairs.map(([option, share]) => element("span", "", `${option} ${percent(share)}`)));

const { names, wordings, rows: packedRows } = await unpack("item-table");
const rows = packedRows.map(([model, scope, persona, wording, chunks, mean, sd, top, answered, asked, shares], number) => (
  { number, model, scope, persona, wording, chunks, mean, sd, top, answered, asked, shares }
));
const lowerNames = names.map((name) => name.toLowerCase());
const lowerWordings = wordings.map(([id, text]) => `${id} ${text}`.toLowerCase());
const FACTORS = ["model", "scope", "persona"];
const varying = FACTORS.filter((factor) => rows.some((row) => row[factor] !== rows[0][factor]));
let found = rows;
let start = 0;

function exchangeView([purpose, round, prompt, reply, outcome, answer, chances]) {
  const read = answer == null ? outcome : `${chances.length ? "likeliest" : "read as"}: ${answer}`;
  const heading = [purpose, round == null ? null : `round ${round}`, read].filter(Boolean).join(" · ");
  const view = element("div", "exchange", element("h4", "", heading));
  // Answers that were recorded elsewhere have no prompt.
  if (prompt) view.append(element("p", "tag", "Prompt"), element("pre", "prompt", prompt));
  if (reply || !chances.length) view.append(element("p", "tag", "Reply"), element("pre", "reply", reply));
  if (chances.length) view.append(shareList("Probabilities", chances));
  return view;
}

async function showExchanges(row, details) {
  const exchanges = [];
  for (const chunk of row.chunks) exchanges.push(...(await unpack(`chunk-${chunk}`))[row.number]);
  const options = wordings[row.wording][2];
  if (row.shares?.length) details.append(shareList("Answers", row.shares.map((share, i) => [options[i] ?? i + 1, share])));
  if (!exchanges.length) details.append(element("p", "note", "This run holds no prompt or reply for this item."));
  for (const exchange of exchanges) details.append(exchangeView(exchange));
}

// A tie names no option: taking the first would favour one end of the scale.
function commonest({ shares, wording }) {
  if (!shares?.length) return "—";
  const most = Math.max(...shares);
  const option = wordings[wording][2][shares.indexOf(most)];
  return shares.indexOf(most) === shares.lastIndexOf(most) ? `${option} (${Math.round(100 * most)}%)` : "a tie";
}

function rowView(row) {
  const [id, text] = wordings[row.wording];
  const cell = (label, value) => element("span", "cell", element("span", "tag", label), value);
  const summary = element(
    "summary", "",
    element("span", "wording", element("span", "tag", [id, ...varying.map((factor) => names[row[factor]])].join(" · ")), text),
    cell("Likeliest answer", commonest(row)),
    cell(row.top == null ? "Mean" : `Mean, 0–${row.top}`, fixed(row.mean)),
    cell("SD", fixed(row.sd)),
    cell("Answered", row.asked == null ? "—" : `${row.answered} of ${row.asked}`),
  );
  const details = element("details", "item", summary);
  details.addEventListener("toggle", () => showExchanges(row, details), { once: true });
  return details;
}

function show(from) {
  start = from;
  const end = Math.min(start + PAGE, found.length);
  byId("item-rows").replaceChildren(...found.slice(start, end).map(rowView));
  byId("count").textContent = found.length ? `${start + 1}–${end} of ${found.length.toLocaleString("en")}` : "No item matches";
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === found.length;
}

function search() {
  found = rows;
  for (const factor of varying) {
    const chosen = byId(`filter-${factor}`).value;
    if (chosen) found = found.filter((row) => row[factor] === Number(chosen));
  }
  for (const word of byId("search").value.toLowerCase().split(/\s+/).filter(Boolean)) {
    const inWording = lowerWordings.map((text) => text.includes(word));
    const inName = lowerNames.map((name) => name.includes(word));
    found = found.filter((row) => inWording[row.wording] || varying.some((factor) => inName[row[factor]]));
  }
  show(0);
}

for (const factor of FACTORS) {
  const select = byId(`filter-${factor}`);
  for (const name of new Set(rows.map((row) => row[factor]))) select.append(new Option(names[name], name));
  select.hidden = !varying.includes(factor);
  select.addEventListener("change", search);
}
byId("search").addEventListener("input", search);
byId("previous").addEventListener("click", () => show(start - PAGE));
byId("next").addEventListener("click", () => show(start + PAGE));
search();
