const RESULTS = { passed: "Passed", resolved: "Resolved, not passed", failed: "Not resolved", lost: "Lost" };
const NO_REPLAY = "This page has no room for every replay. For this one: eneros-sim report DIR --scenario ";
const shown = { episode: null, story: null, layout: null, closeUp: false };

async function showEpisode(episode) {
  shown.episode = episode;
  const replay = DATA.replays[episode.at];
  const [story, layout] = replay ? await Promise.all([replay.story, DATA.layouts[replay.layout]].map(unpacked)) : [];
  if (shown.episode !== episode) return;
  Object.assign(shown, { story, layout });

  const score = episode.score === null ? "unscored" : `score ${episode.score}`;
  byId("episode-title").replaceChildren(episode.name, html("span", { class: "quiet" }, ` · ${episode.role} · ${score}`));
  const headline = [RESULTS[episode.result], episode.why].filter(Boolean).join(": ");
  const reasons = story?.reasons ?? (episode.result === "lost" ? [] : [NO_REPLAY + episode.scenario]);
  const why = html("div", { class: episode.result === "passed" ? "why" : "why failed" }, html("strong", {}, headline), bullets(reasons));
  byId("why").replaceChildren(html("p", {}, story?.description), why);
  byId("episode").hidden = false;
  byId("replay").hidden = !story;
  if (!story) return;

  byId("accounts").replaceChildren(
    table("Cost", ["term", "agent", "reference", "doing nothing"], story.costs),
    table("Expectations", ["rule", "dimension", "expected", "found", "result"], story.marks),
  );
  byId("key").replaceChildren(...Object.entries(layout.key ?? {}).flatMap(keyEntry));
  byId("figure").hidden = !story.moments[0].pens;
  byId("task").hidden = !byId("figure").hidden;
  byId("stepper").hidden = story.moments.length === 1;
  byId("stage").classList.toggle("wide", !byId("figure").hidden && layout.width > 2 * layout.height);
  Object.assign(byId("slider"), { max: story.moments.length - 1, value: 0 });
  shown.closeUp = fittingScale(layout) < LEAST_READABLE_SCALE;
  showMoment(true);
}

function showMoment(seekTrouble) {
  const { story, layout } = shown;
  const moment = story.moments[byId("slider").value];
  const when = moment.pens ? (moment.decided ? ", after the decision" : ", as the agent saw it") : "";
  byId("moment").textContent = `Step ${moment.step + 1} of ${story.steps.length}${when}`;
  byId("slider").setAttribute("aria-valuetext", byId("moment").textContent);
  byId("plots").replaceChildren(...story.plots.map((plot) => drawPlot(plot, moment.step + moment.decided)), plotLegend(story.plots));
  showAnswers(story.steps[moment.step]);
  byId("task-text").textContent = story.steps[moment.step].turns[0]?.texts.Prompt ?? "";
  if (!moment.pens) return;

  byId("caption").textContent = moment.caption;
  byId("troubles").textContent = moment.troubles.join("; ") || "Within limits, with all load served.";
  byId("troubles").className = moment.troubles.length > 0 ? "bad" : "good";
  const view = byId("diagram");
  const place = [view.scrollLeft, view.scrollTop];
  view.replaceChildren(drawDiagram(layout, moment));
  const scale = scaleDiagram(layout, shown.closeUp);
  if (seekTrouble) scrollToTrouble(layout, moment, scale);
  else view.scrollTo(...place);
}

const planText = (actions) => html("pre", {}, actions.join("\n") || "(no action)");

function turnCard(turn, number, turns) {
  const title = turns.length > 1 ? `Try ${number + 1}: ${turn.outcome}` : turn.outcome;
  return html(
    "div",
    { class: "turn" },
    html("h3", { class: turn.approved ? "good" : "bad" }, title),
    turn.rationale && html("blockquote", {}, turn.rationale),
    turn.actions && planText(turn.actions),
    bullets(turn.objections),
    turn.projected.length > 0 && [html("p", {}, "Applied instead:"), planText(turn.projected)],
    Object.entries(turn.texts).map(([name, text]) => {
      const open = name === "Reply" && !turn.actions ? { open: "" } : {};
      return html("details", open, html("summary", {}, name), html("pre", { tabindex: 0 }, text));
    }),
  );
}

function showAnswers(step) {
  const reference = html("h3", {}, "The reference's plan ", html("span", { class: "quiet" }, "at this step of its own episode"));
  const parts = [
    bullets(step.happened),
    html("div", { class: "turn reference" }, reference, planText(step.reference)),
    html("h3", {}, "The agent's answer"),
    step.turns.map(turnCard),
    bullets(step.tripped),
    html("p", { class: "quiet" }, `The step cost ${step.cost}.`),
  ];
  byId("answers").replaceChildren(html("div", {}, ...parts));
}

byId("slider").addEventListener("input", () => showMoment(false));
for (const [id, change] of [["back", -1], ["forward", 1]]) {
  byId(id).addEventListener("click", () => {
    byId("slider").valueAsNumber += change;
    showMoment(false);
  });
}
byId("zoom").addEventListener("click", () => {
  shown.closeUp = !shown.closeUp;
  showMoment(true);
});
addEventListener("resize", () => shown.story?.moments[0].pens && scaleDiagram(shown.layout, shown.closeUp));

