import csv
import io
import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from samples import CALCITE, CORUNDUM, RUTILE, columns, simulate

MIXTURE = columns(*simulate([(CORUNDUM, 0.7), (CALCITE, 0.3)]))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[*QUIET, "--enable-unsafe-swiftshader"]
        )


@contextmanager
def opened(browser, client, path="/"):
    """A page that must raise no error and ask no other host."""
    address = str(client.base_url)
    context = browser.new_context(base_url=address, viewport={"width": 1400, "height": 900})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
    )
    page.on(
        "request", lambda r: r.url.startswith((address, "data:", "blob:")) or faults.append(r.url)
    )
    page.goto(path)
    yield page
    context.close()
    assert not faults


@pytest.fixture
def page(browser, http):
    with opened(browser, http) as page:
        expect(page.locator("#catalogue")).to_contain_text("9,275 AMCSD")
        yield page


def give(page, name, text):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def section(page, title):
    return page.locator(".card", has=page.get_by_text(title, exact=True))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def download(page, name):
    with page.expect_download() as pending:
        page.get_by_text(name, exact=True).click()
    return pending.value.path().read_bytes()


def pixels(page):
    return page.locator(".plot canvas").evaluate("canvas => canvas.toDataURL()")


def test_the_example_scan_is_one_click_away_and_its_plot_responds(page):
    press(page, "a simulated mixture")
    expect(section(page, "Phases").locator("tbody tr")).to_have_count(3)
    expect(page.locator("#wavelength-in-use")).to_have_text("Cu Kα, 1.5406 Å, from the file")
    seen = [pixels(page)]
    for act in (
        lambda: press(page, "Q"),
        lambda: press(page, "d"),
        lambda: page.locator(".plot").press("+"),
        lambda: section(page, "Other candidates").locator("tbody button").first.click(),
    ):
        act()
        deadline = time.monotonic() + 60
        while pixels(page) == seen[-1] and time.monotonic() < deadline:
            page.wait_for_timeout(50)
        seen.append(pixels(page))
    assert len(set(seen)) == 5
    assert download(page, "Save image")[1:4] == b"PNG"
    assert len(re.findall(rb"/Type ?/Page\b", page.pdf())) == 1


def test_excluding_a_phase_fits_again_and_can_be_undone(page):
    give(page, "mixture.xy", MIXTURE)
    phases = section(page, "Phases").locator("tbody")
    phases.locator("tr", has_text="Calcite").get_by_text("Exclude").click()
    expect(page.locator(".chip")).to_contain_text("excluded CaCO3")
    expect(phases).not_to_contain_text("CaCO3 Calcite")
    page.locator(".chip button").click()
    phases.locator("tr", has_text="Calcite").get_by_text("Pin").click()
    expect(page.locator(".chip")).to_contain_text("pinned CaCO3")


def test_the_periodic_table_works_by_keyboard_and_filters_a_pasted_scan(page):
    page.get_by_role("button", name="H", exact=True).focus()
    for key in [
        "ArrowRight",
        "ArrowDown",
        "ArrowLeft",
        "ArrowLeft",
        "Enter",
        "ArrowDown",
        *["ArrowLeft"] * 3,
        "Space",
    ]:
        page.keyboard.press(key)
    expect(page.locator("button.allowed")).to_have_text(["O", "Al"])
    # `fill` types line by line, in quadratic time, which a real paste does not.
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", MIXTURE)
    page.press("#entry", "ControlOrMeta+v")
    expect(page.locator("#entry")).to_have_value(MIXTURE)
    press(page, "Search")
    expect(section(page, "Phases").locator("tbody tr")).to_have_count(1)
    expect(section(page, "Phases")).to_contain_text("Unexplained peaks")


def test_a_file_name_stays_text_on_the_page_and_in_a_spreadsheet(page):
    name = '=1+1<img src=x onerror="alert(1)">.xy'
    give(page, name, columns(*simulate([(RUTILE, 1)])))
    expect(page.locator("h1")).to_have_text(name)
    (row,) = csv.DictReader(io.StringIO(download(page, "Phases CSV").decode("utf-8-sig")))
    assert (row["file"], row["formula"]) == (f"'{name}", "TiO2")


def test_a_text_search_has_chips_sorting_and_an_address(page):
    page.select_option("#source", "mp")
    page.fill("#entry", "lead-free halide perovskites")
    page.keyboard.press("Enter")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(1)
    press(page, "Remove no lead")
    expect(rows).to_have_count(2)
    page.reload()
    expect(rows).to_have_count(2)
    expect(page.locator("#source")).to_have_value("mp")
    for first in ("CsSnBr3", "CsPbBr3"):
        press(page, re.compile("^PBE gap"))
        expect(rows.first).to_contain_text(first)


def test_a_material_page_and_the_way_back(page):
    press(page, "a CIF")
    expect(page.get_by_text("identical").first).to_be_visible()
    page.get_by_text("Map of the embedding space").click()
    expect(page.locator(".map")).to_contain_text("Your query")
    page.locator("tbody a").first.click()
    expect(page.locator(".viewer canvas")).to_be_visible()
    expect(section(page, "Properties")).to_contain_text("computed")
    expect(section(page, "Similar materials").locator("tbody tr")).to_have_count(6)
    assert b"_cell_length_a" in download(page, "Download CIF")
    page.get_by_text("Why metal, or not?").click()
    expect(page.get_by_text("The most similar real material")).to_be_visible()
    page.get_by_text("Metal-insulator transition").click()
    expect(page.get_by_text("Bars to the right")).to_be_visible()
    page.go_back()
    expect(page.locator("h1")).to_have_text("rutile.cif")


def test_errors_and_empty_results_say_what_to_do(page):
    give(page, "notes.txt", "no numbers here")
    expect(page.get_by_role("alert")).to_contain_text("no two columns of numbers")
    page.goto("/#search?q=oxides with a gap above 90 eV")
    expect(page.locator("main")).to_contain_text("Remove one of the readings")


def test_a_narrow_dark_screen(page):
    page.set_viewport_size({"width": 375, "height": 700})
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    press(page, "Light or dark")
    press(page, "a simulated mixture")
    expect(page.locator(".plot canvas")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_page_asks_for_the_key_when_reads_are_guarded(browser, serving, small_library):
    with (
        serving(small_library, api_key="Schlüssel-λ", guard_reads=True) as client,
        opened(browser, client, "/#material/mp-1") as page,
    ):
        dialog = page.get_by_role("dialog")
        dialog.press("Escape")
        expect(page.get_by_role("alert")).to_contain_text("API key is missing")
        press(page, "Try again")
        for prompt, key in (("Whoever runs", "a guess"), ("not accepted", "Schlüssel-λ")):
            expect(dialog).to_contain_text(prompt)
            dialog.locator("input").fill(key)
            press(page, "Use key")
        expect(page.locator("h1")).to_contain_text("TiO2")
        page.reload()
        expect(section(page, "Similar materials").locator("tbody tr")).to_have_count(6)
        assert b"_cell_length_a" in download(page, "Download CIF")
        expect(dialog).to_have_count(0)


def test_the_api_reference_loads_nothing_from_outside(browser, serving, small_library):
    with serving(small_library) as client, opened(browser, client, "/docs") as page:
        expect(page.locator("[data-path='/v1/search/xrd/batch']")).to_be_visible()
