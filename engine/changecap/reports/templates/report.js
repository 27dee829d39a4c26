const byId = (id) => document.getElementById(id);
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const cards = [...document.querySelectorAll("article")].map((element) => ({
  element,
  marker: document.querySelector(`.marker[href="#${element.id}"]`),
  text: plain([...element.querySelectorAll("h3, .summary, dd")].map((part) => part.textContent).join(" ")),
}));

function filter() {
  const words = plain(byId("search").value).split(/\s+/);
  for (const { element, marker, text } of cards) {
    const { score, review, kinds, permit } = element.dataset;
    element.hidden = !(
      words.every((word) => text.includes(word)) &&
      Number(score) >= Number(byId("score").value) &&
      ["", review].includes(byId("review").value) &&
      ["", permit].includes(byId("permit")?.value ?? "") &&
      kinds.includes(byId("kind").value)
    );
    marker.style.display = element.hidden ? "none" : "";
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
