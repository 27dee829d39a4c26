const byId = (id) => document.getElementById(id);
const chosen = (id) => byId(id)?.value ?? "";
const wordsOf = (text) =>
  text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const textOf = (element, parts) =>
  [...element.querySelectorAll(parts)].map((part) => part.textContent).join(" ");

// A card is found by what stands on it, or by its heading together with any one of its phrases.
const cards = [...document.querySelectorAll("article")].map((element) => ({
  element,
  marker: document.querySelector(`.marker[href="#${element.id}"]`),
  covers: JSON.parse(element.dataset.covers),
  texts: [
    textOf(element, "h3, .summary, dd"),
    ...JSON.parse(element.dataset.phrases).map((phrase) => `${textOf(element, "h3")} ${phrase}`),
  ].map(wordsOf),
}));

// Latin words are matched from their start, so that "tree" finds no street.
const has = (text, word) =>
  text.some((own) => (/^[a-z]/.test(word) ? own.startsWith(word) : own.includes(word)));

function filter() {
  const words = wordsOf(chosen("search"));
  const allows = (id, value) => ["", value].includes(chosen(id));
  for (const { element, marker, covers, texts } of cards) {
    const { score, review, kinds, permit } = element.dataset;
    element.hidden = !(
      texts.some((text) => words.every((word) => has(text, word))) &&
      Number(score) >= Number(chosen("score")) &&
      allows("review", review) &&
      allows("permit", permit) &&
      covers.some(([was, became]) => allows("was", was) && allows("became", became)) &&
      kinds.includes(chosen("kind"))
    );
    if (marker) marker.style.display = element.hidden ? "none" : "";
  }
  byId("shown").value = `${cards.filter((card) => !card.element.hidden).length} of ${cards.length}`;
}

for (const slider of document.querySelectorAll(".slider")) {
  const wipe = slider.closest("figure").querySelector(".wipe");
  slider.addEventListener("input", () => wipe.setAttribute("width", `${slider.value}%`));
}
if (byId("filters")) {
  byId("filters").addEventListener("input", filter);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  filter();
}
