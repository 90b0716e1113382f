"""The site in headless Chromium, from file://."""

import csv
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import sync_playwright

import lowbench as lb
from helpers import BLOB, entered, plugin, run, write

PUBLISHED = Path(__file__).parents[2] / "leaderboard"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def page(browser):
    """It fails its test on any console error, dialog, failed request or request to the network."""
    faults, opened = [], browser.new_page()
    opened.set_default_timeout(20_000)
    opened.on("console", lambda message: message.type == "error" and faults.append(message.text))
    opened.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    for event in ("pageerror", "requestfailed", "dialog"):
        opened.on(event, lambda fault: faults.append(fault))
    yield opened
    opened.close()
    assert not faults


def names(page):
    return page.locator("table.ranking tbody tr:visible th a").all_inner_texts()


def seeded_board():
    return next(file for file in PUBLISHED.glob("boards/*.html") if "Does enhancement help" in file.read_text("utf-8"))


def test_sorting_by_mouse_and_keyboard_is_kept_in_the_url(page, eighty):
    entered("b10", range(5)), entered("b9", range(75)), entered("a", range(30))
    page.goto(lb.leaderboard().as_uri())
    assert names(page) == ["b10", "a", "b9"]
    page.get_by_role("button", name="Pipeline").click()
    assert names(page) == ["a", "b9", "b10"]
    page.get_by_role("button", name="AP75").press("Enter")
    assert names(page) == ["b10", "a", "b9"]
    page.keyboard.press("Space")
    page.reload()
    assert names(page) == ["b9", "a", "b10"] and page.locator("[aria-sort=ascending]").inner_text() == "AP75"
    page.get_by_role("button", name="Reset").click()
    assert names(page) == ["b10", "a", "b9"] and page.evaluate("location.search") == ""


def test_filters_reach_tables_and_charts_and_are_kept_in_the_url(page):
    page.goto(seeded_board().as_uri())
    everything = names(page)
    page.get_by_label("Licence").select_option("CC-BY-NC-4.0")
    assert names(page) == ["zero-dce+detr-r50"]
    page.reload()
    assert (
        names(page) == ["zero-dce+detr-r50"] and page.locator("output").inner_text() == f"1 of {len(everything)} runs"
    )
    assert page.locator("#speed .panel .mark:visible").count() == 1
    assert page.locator("[data-key=heat0] tbody tr:visible").count() == 1
    page.get_by_role("button", name="Reset").click()
    page.get_by_label("Denoiser").select_option("none")
    page.get_by_role("searchbox").fill("DETR M")
    assert sorted(names(page)) == ["gamma+detr-r50", "lime+detr-r50"]
    page.goto(f"{seeded_board().as_uri()}?enhancer=gone")
    assert names(page) == []


def test_runs_filter_by_mix_and_by_training(page, bdd):
    lb.mix("bdd", size=20, ratios=["D100N0", "D0N100"], validation=0, quiet=True)
    file = write("p.json", '[{"image_id": "val000", "category_name": "car", "bbox": [2, 8, 24, 20], "score": 1}]')
    for name, mix in (("day", "D100N0"), ("night", "D0N100"), ("other", None)):
        lb.score(file, "bdd", name=name, mix=mix, only_classes="car", quiet=True)
    page.goto(lb.leaderboard().as_uri())
    page.get_by_label("Training").select_option("fine-tuned")
    assert len(names(page)) == 2
    page.get_by_label("Mix").select_option("D00N100")
    assert names(page) == ["night (D00N100, seed 0)"]


def test_a_chart_stresses_a_series_and_leads_to_its_run(page):
    page.goto(seeded_board().as_uri())
    page.locator("#speed .legend li", has_text="bm3d").hover()
    assert page.locator("#speed .panel .series:not(.faded)").get_attribute("data-label") == "bm3d+detr-r50"
    page.locator("#speed .panel [data-label='bm3d+detr-r50'] .mark").click()
    assert page.locator("h1").inner_text().startswith("bm3d+detr-r50")
    assert "--denoiser bm3d" in page.locator("#reproduce pre").inner_text()
    assert page.locator("#curves .panel .line").count() == 4


def test_every_published_page_fits_a_phone_and_every_link_leads_somewhere(page):
    page.set_viewport_size({"width": 360, "height": 700})
    pages = sorted(PUBLISHED.rglob("*.html"))
    assert len(pages) > 12
    for file in pages:
        page.goto(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, file
        assert page.locator("table").count() * 2 == page.locator(".downloads a").count() > 0
        for link in map(
            urlsplit,
            set(page.eval_on_selector_all("a", "all => all.map(a => new URL(a.getAttribute('href'), location).href)")),
        ):
            if link.scheme != "https":
                target = Path(unquote(link.path)).read_text("utf-8")
                assert not link.fragment or f'id="{link.fragment}"' in target


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.emulate_media(color_scheme="dark")
    page.goto((PUBLISHED / "index.html").as_uri())
    assert background() == "rgb(17, 21, 28)"
    page.get_by_role("button", name="Switch theme").click()
    page.reload()
    assert background() == "rgb(255, 255, 255)"


def test_tables_and_charts_read_without_javascript(browser):
    page = browser.new_page(java_script_enabled=False)
    page.goto(seeded_board().as_uri())
    assert len(names(page)) == page.locator("#speed .panel .mark:visible").count() == 7
    assert not page.locator("#filters").is_visible()


def test_users_text_stays_text(page, tiny):
    name, link = "</script><img/src>\\def&%", "javascript:alert(1)"
    spec = f"Detector({name!r}, load, licence='=1+1', source={link!r}"
    file = write("marked.py", BLOB.replace("Detector('blob', load, ", spec))
    result = run(file, plugin("enhancer", "e", spec="licence='=2'"))[1]
    folder = lb.submit(result, authors="<b>me</b>", links=[link, 'https://example.org/"><i>'], quiet=True)
    lb.verify(folder, quiet=True)
    for front in (lb.leaderboard(quiet=True), lb.leaderboard(submissions="submissions")):
        for each in front.parent.rglob("*.html"):
            page.goto(each.as_uri())
            assert name in page.locator("main").inner_text()
            assert not page.locator("img:not([alt]), dd b, dd i, a[href^=javascript]").count()
            assert (
                page.locator(".legend [data-label]", has_text=name).count()
                == page.locator(".legend [data-label]").count()
            )
        [table] = front.parent.glob("boards/*/ranking.csv")
        assert {row["Licence"] for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())} == {
            "'=1+1",
            "'=2, =1+1",
        }
        assert r"\textless{}img/src\textgreater{}\textbackslash{}def\&\%" in table.with_suffix(".tex").read_text()
    page.goto(next(front.parent.glob("runs/*.html")).as_uri())
    assert link in page.locator("#provenance").inner_text()
