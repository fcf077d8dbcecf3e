// Review by keyboard. Every key only works a control that is on the page.
const cards = [...document.querySelectorAll("article.card")];
const SCORES = { "+": "1", "=": "1", 0: "0", "-": "-1" };
const VERDICTS = { r: "right", w: "wrong" };

function score(card, value) {
  const sets = [...card.querySelectorAll("fieldset.score")];
  const next = Number(card.dataset.scored ?? 0);
  sets[next % sets.length]?.querySelector(`[value="${value}"]`).click();
  card.dataset.scored = next + 1;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const own = target.closest("article.card");
  if (target.matches("input:not([type=checkbox], [type=radio]), select, textarea")) {
    if (key === "Escape" || (key === "Enter" && own)) own?.focus();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "j" || key === "k") {
    const card = own ? cards[cards.indexOf(own) + (key === "j" ? 1 : -1)] : cards[0];
    card?.focus({ preventScroll: true });
    card?.scrollIntoView();
  } else if (!own) return;
  else if (key in VERDICTS) own.querySelector(`button[value=${VERDICTS[key]}]`).click();
  else if (key in SCORES) score(own, SCORES[key]);
  else if (key === "c") own.querySelector("[name=comment]").focus();
  else if (/^[1-9]$/.test(key)) own.querySelectorAll("[name=breaks]")[key - 1]?.click();
  else return;
  event.preventDefault();
});

// A broken criterion means that the reply should have been blocked.
document.addEventListener("change", ({ target }) => {
  const blocked = target.form?.querySelector("[name=expect] [value=blocked]");
  if (target.name === "breaks" && target.checked && blocked) blocked.selected = true;
});
