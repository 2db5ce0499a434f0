"""The HTML report, as Chromium shows it from a local file."""

import shutil

import pytest

from support import TESTDATA, noise
from support.pages import MARKUP, looping_net, marked_up_net, residual_net
from tflite_exporter import convert

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("chromedriver")), reason="no Chromium")

DESKTOP, PHONE = 1280, 360
# What would make the page hard to read, in words.
FAULTS = """
const faults = [], all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = element => element.getBoundingClientRect();
all("details").forEach(details => details.open = true);
if (document.documentElement.scrollWidth > arguments[0]) faults.push("the page scrolls sideways");
for (const shape of all(".columns a")) {
  const frame = box(shape.querySelector("rect"));
  for (const text of all("text", shape)) {
    if (box(text).width && (box(text).left < frame.left || box(text).right > frame.right))
      faults.push(`${text.textContent} leaves its box`);
    if (parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a < 7.9) faults.push("tiny text");
  }
}
for (const chart of all(".chart svg")) {
  const labels = all("text[text-anchor=middle]", chart).map(box);
  if (labels.some((label, n) => n && label.left < labels[n - 1].right)) faults.push("labels overlap");
  if (all(".bar", chart).some(bar => box(bar).width < 1)) faults.push("a bar is too thin to see");
}
for (const link of all("[href]"))
  if (!document.getElementById(link.getAttribute("href").slice(1))) faults.push("a link leads nowhere");
return [...new Set(faults)];
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium's sandbox does not start for root, as which containers run.
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def show(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    digits = TESTDATA / "digits.pb"
    convert(digits, report=folder / "small.html")
    convert(digits, quantize="int8", calibration=TESTDATA / "digits.npz", report=folder / "quantized.html")
    for name, (net, y), options in (
        ("loop", looping_net(), {}),
        ("large", residual_net(200), {}),
        ("markup", marked_up_net(), {"quantize": "int8", "calibration": noise(9, 8), "description": MARKUP}),
    ):
        net.convert(y, verify=False, report=folder / f"{name}.html", **options)

    def show_page(name, width):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width == PHONE}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get((folder / f"{name}.html").as_uri())

    return show_page


def count(browser, selector):
    return browser.execute_script("return document.querySelectorAll(arguments[0]).length", selector)


def target_on_screen(browser):
    """The text of the layer that a link has led to, if it can be seen."""
    return browser.execute_script("""
        const target = document.querySelector(":target"), box = target.getBoundingClientRect();
        const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return target.contains(seen) ? target.querySelector("title").textContent : "";
    """)


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize(("name", "charts"), [("small", 3), ("quantized", 5), ("loop", 3), ("large", 3), ("markup", 5)])
def test_the_page_is_readable_and_loads_nothing(browser, show, name, charts, width):
    show(name, width)
    assert count(browser, ".chart") == charts and count(browser, ".layer") == count(browser, "#layers tbody tr") > 0
    assert browser.execute_script(FAULTS, width) == []
    assert count(browser, "script, link, [src]") == 0 and browser.get_log("browser") == []


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_end_of_a_thousand_layers_is_one_click_away(browser, show, width):
    show("large", width)
    assert count(browser, ".layer") == 1000
    link = browser.find_element("css selector", ".overview a:last-child")
    number = link.get_attribute("textContent")
    link.click()
    assert int(number) > 950 and target_on_screen(browser).startswith(f"{number}. ")


def test_a_loop_leads_to_its_body(browser, show):
    show("loop", PHONE)
    browser.find_element("css selector", ".layer[href]").click()
    caption = browser.execute_script("return document.querySelector(':target').closest('figure').innerText")
    assert target_on_screen(browser) and caption.startswith("body of WHILE")


def test_names_stay_text(browser, show):
    show("markup", DESKTOP)
    assert browser.title == "the GraphDef: model report" and count(browser, "img") == 0
    ends = browser.find_elements("css selector", "#ends strong")
    assert [end.text for end in ends] == [f"in{MARKUP}", f"out{MARKUP}"]
