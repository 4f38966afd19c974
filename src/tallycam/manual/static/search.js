// Searches the manual's sections in the browser. The index is loaded when the box is first used.
const MAX_RESULTS = 25, EXCERPT_LENGTH = 200;
const box = document.querySelector("#search"), results = document.querySelector("#results");
const root = document.body.dataset.root;

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// Every word must occur. A word in the heading counts most, and one in the page's title next.
function score(section, words) {
  const [heading, page, text] = [section.heading, section.page, section.text].map((part) => part.toLowerCase());
  const scores = words.map((word) => 6 * heading.includes(word) + 3 * page.includes(word) + Math.log2(text.split(word).length));
  return scores.every(Boolean) ? scores.reduce((sum, value) => sum + value, 5 * text.includes(words.join(" "))) : 0;
}

function showResult({ url, page, heading, text }, word) {
  const start = text.lastIndexOf(" ", Math.max(0, text.toLowerCase().indexOf(word) - EXCERPT_LENGTH / 4)) + 1;
  const excerpt = (start ? "… " : "") + text.slice(start, start + EXCERPT_LENGTH) + (text.length > start + EXCERPT_LENGTH ? " …" : "");
  return [element("a", page === heading ? page : `${page}: ${heading}`, { href: root + url }), element("p", excerpt)];
}

function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  results.hidden = !words.length || !window.manualSections;
  document.querySelector("article").hidden = !results.hidden;
  if (results.hidden) return;
  const matches = window.manualSections.map((section) => [score(section, words), section]).filter(([value]) => value);
  const best = matches.sort((first, second) => second[0] - first[0]).slice(0, MAX_RESULTS);
  const title = element("h1", best.length ? "Search results" : "No page has all of these words");
  results.replaceChildren(title, ...best.flatMap(([, section]) => showResult(section, words[0])));
}

box.addEventListener("focus", () => document.head.append(element("script", "", { src: `${root}search-index.js`, onload: search })), { once: true });
box.addEventListener("input", search);
// A result on this same page only changes the address.
results.addEventListener("click", (event) => {
  if (!event.target.closest("a")) return;
  box.value = "";
  search();
});
