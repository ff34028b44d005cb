"""The report in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from eneros_sim import evaluate, load_results
from eneros_sim.report.leaderboard import comparison_tables, leaderboard_page
from eneros_sim.report.run_page import run_page
from eneros_sim.scoring.compare import ComparedRun
from tests.running import ONE, command

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
OVERLAPS = """() => {
  const boxes = [...document.querySelectorAll("#diagram text")].map((text) => text.getBBox());
  const over = (a, b) => Math.abs(a.x + a.width / 2 - b.x - b.width / 2) < (a.width + b.width) / 2
    && Math.abs(a.y + a.height / 2 - b.y - b.height / 2) < 0.9 * a.height;
  return [boxes.length, boxes.filter((a, at) => boxes.slice(0, at).some((b) => over(a, b))).length];
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.fail("chromium is not on PATH; install it with: sudo apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards fails the test on any console message, error or request."""
    page, problems = browser.new_page(viewport={"width": 1400, "height": 1000}), []
    page.set_default_timeout(60_000)
    expect.set_options(timeout=30_000)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))

    def open_file(path, anchor=""):
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(path.as_uri() + anchor)
        return page

    yield open_file
    page.close()
    assert problems == []


def test_it_opens_on_the_first_failure_and_says_why(visit, run_folder):
    page = visit(run_folder / "report.html")
    expect(page.locator("#episode-title")).to_contain_text("breaker-failure-01")
    for reason in ("a fault is not isolated", "L2-4 still closed onto the fault", "rejected 12 of 12 plans"):
        expect(page.locator("#why")).to_contain_text(reason)
    expect(page.locator("#diagram")).to_contain_text("FAULT")
    expect(page.locator(".reference")).to_contain_text("SwitchToggle L2-4 closed=false")
    assert page.evaluate(OVERLAPS) == [14 + 5 + 11 + 20, 0]
    assert page.locator("img.chart").evaluate("image => image.naturalWidth") > 0


def test_the_filters_narrow_the_list(visit, run_folder):
    page = visit(run_folder / "report.html")
    names = page.locator("#rows button")
    expect(names).to_have_count(3)
    for control, value, name in (
        ("#result", "failed", "breaker-failure-01"),
        ("#role", "forecast", "load-forecast-01"),
        ("#event", "LoadChange", "load-rise-01"),
    ):
        page.select_option(control, value)
        expect(names).to_have_text([name])
        page.select_option(control, "")
    page.fill("#search", "l2-4")
    expect(page.locator("#count")).to_have_text("1 of 3 episodes")


def test_the_keyboard_opens_an_episode_and_steps_through_it(visit, run_folder):
    page = visit(run_folder / "report.html")
    page.get_by_role("button", name="load-rise-01").press("Enter")
    expect(page.locator("#episode")).to_be_focused()
    expect(page.locator("#troubles")).to_contain_text("frequency")
    before = page.locator("#diagram").inner_text()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#moment")).to_have_text("Step 1 of 3, after the decision")
    page.keyboard.press("End")
    expect(page.locator("#troubles")).to_contain_text("Within limits")
    assert page.locator("#diagram").inner_text() != before


def test_a_models_markup_is_shown_as_text(visit, run_folder, markup):
    page = visit(run_folder / "report.html")
    expect(page.locator("blockquote").first).to_have_text(markup.replace("\x1b", "\\x1b"))
    expect(page.locator("#why")).to_contain_text("<i>L1-2</i>")
    assert page.locator("#episode img, #episode i, blockquote b").count() == 0


def test_a_role_that_leaves_the_grid_alone_shows_its_curves_and_no_diagram(visit, run_folder):
    page = visit(run_folder / "report.html", "#load-forecast-01/0")
    expect(page.locator("#plots polyline")).to_have_count(3)  # the agent's, the reference's and the real day
    expect(page.locator("#figure")).to_be_hidden()
    expect(page.locator("#task")).to_contain_text("Quantity: load")


def test_a_projected_plan_is_shown_beside_what_was_applied(visit, tmp_path):
    def past_its_ramp(situation):
        unit = situation.generators[2]
        return {"actions": [{"type": "GeneratorSetpoint", "generator": unit.name, "p_mw": unit.max_mw + 7}]}

    run = evaluate(past_its_ramp, scenario=ONE, gateway="project", in_process=True, out=tmp_path / "run")
    assert not run.summary.referee.disagreements and command("replay", run.folder) == 0
    assert load_results(run.folder, per="decision").projection_distance[0] == pytest.approx(7, abs=0.01)
    page = visit(run.folder / "report.html")
    page.locator("#slider").fill("1")
    for text in ("Replaced by the nearest safe set-points", "G3 p_mw=68.1", "Applied instead:", "G3 p_mw=61.1"):
        expect(page.locator("#answers")).to_contain_text(text)
    expect(page.locator("#figure")).to_be_visible()


def test_ten_thousand_episodes_still_open(visit, stored, tmp_path):
    summary, episodes, transcripts, suite = stored
    many = [episodes[at % 3].model_copy(update={"repeat": at // 3}) for at in range(10_000)]
    path = tmp_path / "report.html"
    path.write_text(run_page(summary, lambda: many, transcripts, suite), encoding="utf-8")
    assert path.stat().st_size < 2_000_000
    page = visit(path)
    expect(page.locator("#count")).to_have_text("10000 of 10000 episodes")
    page.click("#more")
    expect(page.locator("#rows tr")).to_have_count(400)
    page.locator("#rows tr").last.click()
    expect(page.locator("#why")).to_contain_text("eneros-sim report DIR --scenario")


def test_the_leaderboard_keeps_an_agents_name_as_text(visit, stored, tmp_path):
    summary, episodes, _, _ = stored
    entrants = {name: ComparedRun.of(summary, episodes) for name in ("<b>$x^$ 模型</b>", "other")}
    path = tmp_path / "leaderboard.html"
    path.write_text(leaderboard_page(entrants, comparison_tables(entrants)), encoding="utf-8")
    page = visit(path)
    expect(page.locator("tbody td").nth(1)).to_have_text("<b>$x^$ 模型</b>")
    assert page.locator("img.chart").evaluate("image => image.naturalWidth") > 0
