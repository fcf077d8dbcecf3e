// Swap fresh sections into the overview. A reload would lose the scroll position and the focus.
const EVERY_MS = 5000;
const notice = document.getElementById("freshness");
let asOf = notice.dataset.at;

function tell(text, isOld) {
  notice.className = isOld ? "badge error" : "muted";
  notice.textContent = `${text} ${asOf} UTC.`;
}

function swap(page) {
  const focused = document.activeElement.dataset.key;
  const selection = getSelection();
  let isHeld = false;
  for (const { id } of document.querySelectorAll("details[id][open]")) page.getElementById(id)?.toggleAttribute("open", true);
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (old.textContent === fresh.textContent && !selection.isCollapsed) continue;
    if (!selection.isCollapsed && selection.containsNode(old, true)) isHeld = true;
    else old.replaceWith(fresh);
  }
  document.title = page.title;
  if (focused) document.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  return isHeld;
}

async function refresh() {
  try {
    const response = await fetch(location.href, {
      headers: { Accept: "text/html" },
      signal: AbortSignal.timeout(EVERY_MS - 500),
    });
    if (response.status === 401) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (swap(page)) return tell("⚠ The part with selected text is old. It is from", true);
    asOf = page.getElementById("freshness").dataset.at;
    tell("Refreshes every 5 s. As of", false);
  } catch {
    tell("⚠ The proxy does not answer. These figures are old, from", true);
  }
}

setInterval(() => document.hidden || refresh(), EVERY_MS);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
