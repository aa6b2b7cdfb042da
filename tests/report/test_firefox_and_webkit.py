"""The pages from file://, with real clicks and keys. The other browser tests use Chromium."""

import browsers
import numpy as np
import pytest
import samples
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import bordercase as bc

ROWS = 300


class Page:
    """The page that a browser shows. What follows an action is read through `until`."""

    def __init__(self, browser, folder):
        self.browser, self.driver, self.folder = browser, browser.driver, folder

    def open(self, html, name="page.html"):
        (self.folder / name).write_text(html, "utf-8")
        self.driver.get((self.folder / name).as_uri())

    def open_in_frame(self, html, width, scripts=True):
        """A frame can be narrower than a window, and can go without JavaScript."""
        (self.folder / "framed.html").write_text(html, "utf-8")
        sandbox = "" if scripts else "sandbox=allow-same-origin"
        self.open(f"<iframe src=framed.html width={width} height=700 {sandbox}></iframe>")
        self.driver.switch_to.frame(0)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.driver.execute_script(
            """return [...document.querySelectorAll(arguments[0])]
                .filter((each) => each.checkVisibility()).map((each) => each.innerText.trim())""",
            selector,
        )

    def click(self, selector):
        element = self.all(selector)[0]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def until(self, holds):
        stale = [StaleElementReferenceException]
        WebDriverWait(self.driver, browsers.PATIENCE, 0.05, stale).until(lambda _: holds())

    def download(self, selector, name):
        path = self.browser.downloads / name
        self.click(selector)
        self.until(lambda: path.exists() and path.stat().st_size)
        return path.rename(self.folder / name)


@pytest.fixture(scope="module", params=[browsers.firefox, browsers.webkit])
def other_browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as browser:
        browser.driver.set_window_size(1300, 1000)
        yield browser


@pytest.fixture
def page(other_browser, tmp_path):
    return Page(other_browser, tmp_path)


@pytest.fixture(scope="module")
def rows():
    return samples.rows(ROWS, items=[f"ticket {n} " + "word " * (n % 7 * 9) for n in range(ROWS)])


@pytest.fixture(scope="module")
def tree(rows):
    return bc.build_tree(rows, method="stitch", max_cases=30)


def audit_of(rows):
    """Every eighth label is wrong."""
    labels = np.where(np.arange(ROWS) % 8, rows.labels, np.roll(rows.labels, 1))
    return bc.audit_labels(bc.Predictions(rows.proba, rows.classes, labels=labels, ids=rows.ids))


@pytest.mark.parametrize("scripts", [True, False])
def test_a_boundary_opens_by_a_click_and_closes_by_its_button_or_escape(page, tree, scripts):
    boundary = tree.boundary("cat", "dog")
    page.open_in_frame(tree.to_html(), 1200, scripts)
    assert len(page.all("dialog[popover]")) == (0 if scripts else len(tree.boundaries(True)))
    assert page.texts("dialog") == []
    for close in (lambda: page.press(Keys.ESCAPE), lambda: page.click("#bc-0-1 button")):
        page.click(".bc-grid button")
        page.until(lambda: page.texts("dialog h3") == ["“cat” and “dog”"])
        assert page.texts("dialog > p")[0].startswith(boundary.sentence)
        assert len(page.texts("dialog .bc-pair")) == len(boundary) > 1
        # By subgrid, the lower halves start level although the upper texts differ in length.
        left, right = (side.rect for side in page.all("#bc-0-1 .bc-side + .bc-side")[:2])
        assert left["x"] < right["x"]
        assert left["y"] == right["y"]
        close()
        page.until(lambda: page.texts("dialog") == [])


def test_a_search_finds_a_row_and_its_path_is_shown_in_the_tree(page, tree, rows):
    explained = tree.explain(rows)
    later = np.setdiff1d(np.arange(ROWS), explained.display_order(100, each_class=True))
    one = explained[int(later[-1])]  # the script has to draw it
    page.open(explained.to_html())
    page.click("input[type=search]")
    page.press(one.id)
    page.until(lambda: page.texts(".bc-entry .bc-id") == [one.id])
    assert page.texts("[role=status]") == ["1 row matches."]
    page.click(".bc-entry .bc-fold > summary")
    page.click(".bc-entry [data-path]")
    page.until(lambda: len(page.texts(".bc-tree .bc-lit > .bc-node")) == len(one.path))
    page.click("input[type=search]")
    page.press(Keys.END, "x")
    page.until(lambda: page.texts("[role=status]") == ["0 rows match."])


def test_without_a_script_the_menu_filters_the_rows(page, tree, rows):
    page.open_in_frame(tree.explain(rows).to_html(), 1200, scripts=False)
    classes = ".bc-entry .bc-role-1 .bc-name b"
    shown = page.texts(classes)
    assert set(shown) == set(samples.CLASSES)
    page.all("option")[-1].click()
    page.until(lambda: page.texts(classes) == ["owl"] * shown.count("owl"))


def test_a_review_outlasts_its_page_and_its_download_is_applied_and_loaded(page, rows):
    audit = audit_of(rows)
    kept, relabelled, dropped = audit.queue(3)

    def reviewed(count):
        page.until(lambda: page.texts("[role=status]")[0].startswith(f"{count} of "))

    page.open(audit.to_html())
    reviewed(0)
    page.click("[data-choice=keep]")
    page.press("r", "d")
    reviewed(3)
    page.driver.get("about:blank")
    page.open(audit.to_html())
    reviewed(3)
    assert page.texts("[role=alert]") in ([], [""])

    decisions = page.download("[data-download]", "decisions.csv")
    table = audit.apply(decisions)
    assert kept.row.id in decisions.read_text("utf-8")
    assert table.filter(~table["keep"])["id"].to_list() == [dropped.row.id]
    assert table.filter(table["label"] != table["new_label"]).rows() == [
        (relabelled.row.id, relabelled.label, relabelled.suggested, True)
    ]

    page.driver.execute_script("localStorage.clear()")
    page.driver.refresh()
    reviewed(0)
    page.all("[type=file]")[0].send_keys(str(decisions))
    reviewed(3)


def test_the_layout_follows_the_width_and_every_page_fits_a_phone(page, tree, rows):
    explained = tree.explain(rows)
    for width, lines in ((1200, 1), (360, 3)):
        page.open_in_frame(explained[0].to_html(), width)
        assert len({card.rect["y"] for card in page.all(".bc-trio > .bc-card")}) == lines
    other = bc.Predictions(rows.proba * [1, 0.1, 1, 1] + 1e-3, rows.classes, kind="logits")
    results = [tree, explained, tree.boundary("cat", "dog"), tree.evaluate(rows), audit_of(rows)]
    for result in [*results, bc.compare(rows, other)]:
        page.open_in_frame(result.to_html(), 360)
        assert result.sentence.startswith(page.texts("h1")[0])
        spare = "const page = document.documentElement; return page.clientWidth - page.scrollWidth"
        assert page.driver.execute_script(spare) == 0
