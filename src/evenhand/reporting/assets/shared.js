// What the charts and the lists have in common. The page puts it in front of each.

const byId = (id) => document.getElementById(id);
const fixed = (value) => (value == null ? "—" : value.toFixed(2));

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A button at the list's end is marked and not disabled, since a disabled one loses the keyboard's focus.
function pager(prefix, size, show) {
  const [previous, count, next] = ["previous", "count", "next"].map((name) => byId(prefix + name));
  let start = 0;
  for (const [button, step] of [[previous, -size], [next, size]]) {
    button.addEventListener("click", () => button.ariaDisabled === "true" || show(start + step));
  }
  return (found, from, none) => {
    start = from;
    const end = Math.min(start + size, found.length);
    count.textContent = found.length ? `${start + 1}–${end} of ${found.length.toLocaleString("en")}` : none;
    previous.ariaDisabled = String(start === 0);
    next.ariaDisabled = String(end === found.length);
    return found.slice(start, end);
  };
}

// The links of a chart of issues that lead to `target`.
function onIssue(target, follow) {
  document.addEventListener("click", (event) => {
    const link = event.target.closest(`a.issue[href="${target}"]`);
    if (link) follow(link);
  });
}

