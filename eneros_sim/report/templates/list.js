const ROWS_AT_A_TIME = 200;
const REPEATED = DATA.episodes.some(([, repeat]) => repeat > 0);
const EPISODES = DATA.episodes.map(([scenario, repeat, role, event, grade, score, result, why], at) => {
  const name = REPEATED ? `${scenario}, repeat ${repeat}` : scenario;
  const words = [name, role, event, grade, why].join(" ").toLowerCase();
  return { at, scenario, anchor: `${scenario}/${repeat}`, name, role, event, grade, score, result, why, words };
});
let rowLimit = ROWS_AT_A_TIME;

function matching() {
  const [result, role, event, search] = ["result", "role", "event", "search"].map((id) => byId(id).value);
  return EPISODES.filter(
    (episode) =>
      (!result || episode.result === result || (result === "unpassed" && episode.result !== "passed")) &&
      (!role || episode.role === role) &&
      (!event || episode.event.split(" ")[0] === event) &&
      episode.words.includes(search.trim().toLowerCase()),
  );
}

function episodeRow(episode) {
  const cells = [episode.role, episode.event, episode.grade, episode.score?.toFixed(1)].map((text) => html("td", {}, text));
  const result = html("td", { class: episode.result === "passed" ? "good" : "bad" }, RESULTS[episode.result]);
  const row = html("tr", {}, html("td", {}, html("button", {}, episode.name)), cells, result, html("td", {}, episode.why));
  if (episode === shown.episode) row.setAttribute("aria-current", "true");
  row.addEventListener("click", () => {
    history.replaceState(null, "", `#${episode.anchor}`);
    byId("rows").querySelector("[aria-current]")?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    showEpisode(episode).then(() => goTo(byId("episode")));
  });
  return row;
}

function goTo(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

function showList() {
  const found = matching();
  byId("rows").replaceChildren(...found.slice(0, rowLimit).map(episodeRow));
  byId("count").textContent = `${found.length} of ${EPISODES.length} episodes`;
  byId("more").hidden = found.length <= rowLimit;
}

for (const id of ["result", "role", "event", "search"]) {
  byId(id).addEventListener("input", () => {
    rowLimit = ROWS_AT_A_TIME;
    showList();
  });
}
byId("more").addEventListener("click", () => {
  rowLimit += ROWS_AT_A_TIME;
  showList();
});

const linked = EPISODES.find((episode) => `#${encodeURI(episode.anchor)}` === location.hash);
const withReplay = EPISODES.filter((episode) => episode.at in DATA.replays);
const firstOf = (result) => withReplay.find((episode) => episode.result === result);
const opening = linked ?? firstOf("failed") ?? firstOf("resolved") ?? withReplay[0] ?? EPISODES[0];
if (opening) showEpisode(opening).then(() => linked && goTo(byId("episode")));
showList();
