// Swap in a fresh overview. A reload would lose the scroll position and the keyboard's place.
async function refresh() {
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" } });
    if (response.status === 401) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const links = () => [...document.querySelectorAll("main a")];
    const focused = links().indexOf(document.activeElement);
    document.title = page.title;
    document.querySelector("main").replaceWith(page.querySelector("main"));
    links()[focused]?.focus({ preventScroll: true });
  } catch {
    const notice = document.getElementById("freshness");
    notice.className = "badge error";
    notice.textContent = "⚠ The proxy does not answer. These figures are old.";
  }
}

setInterval(() => {
  if (!document.hidden && getSelection().isCollapsed) refresh();
}, 5000);
