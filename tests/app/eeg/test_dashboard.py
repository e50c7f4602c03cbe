import subprocess
from contextlib import contextmanager
from dataclasses import replace
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect, sync_playwright

from qad_core.studies.eeg.bundle import EegBundle, with_focus_ratio

MARKUP = "<img src=x onerror='hit=1'>"


@pytest.fixture(scope="module")
def bundle(eeg_model):
    """Three short recordings: two of one subject, and one whose subject's name is markup."""
    whole = EegBundle.load(eeg_model)
    first, second = (
        replace(r, bands=r.bands[:n]) for r, n in zip(whole.held_out, (17, 2), strict=False)
    )
    return replace(whole, held_out=(first, second, replace(second, subject=MARKUP)))


@pytest.fixture(scope="module")
def opened(bundle, program, background, tmp_path_factory):
    """Open the dashboard of a real `qad serve`; fail on a foreign request or a console error."""
    path, chromium = tmp_path_factory.mktemp("eeg") / "model.qad", program("chromium")
    bundle.save(path)
    command = [program("qad"), "serve", path, "--port", 0]
    with background(command, stderr=subprocess.PIPE, text=True) as server, sync_playwright() as pw:
        address = server.stderr.readline().split()[-1]
        context = pw.chromium.launch(executable_path=chromium).new_context()
        context.set_default_timeout(90_000)

        @contextmanager
        def open_page(width=1280):
            page, faults = context.new_page(), []
            page.set_viewport_size({"width": width, "height": 900})
            own = (address, "blob:", "data:")
            page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
            page.on("console", lambda said: said.type != "error" or faults.append(said.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.goto(address)
            page.select_option("#speed", "20")
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") == width
            page.close()
            assert not faults

        yield open_page


def wait_for_end(page, n):
    expect(page.locator("#position")).to_have_text(f"Reading {n} of {n}", timeout=90_000)
    expect(page.locator("#play")).to_have_text("Play")


def test_the_dashboard_shows_what_the_model_computes(opened, bundle):
    bands = bundle.held_out[0].bands
    p = bundle.model.probabilities(with_focus_ratio(bands))[:, 1]
    with opened() as page:
        wait_for_end(page, 17)
        notice = page.inner_text(".notice")
        assert "no medical tool" in notice and "On unseen subjects" in notice
        assert "at chance" in notice
        assert page.locator(".js-plotly-plot").count() == page.locator(".plot").count() == 7
        assert page.evaluate("trace.data[0].y") == pytest.approx(p)
        assert page.evaluate("bands.data[2].y") == pytest.approx(bands[:, 2] + bands[:, 3])
        assert page.inner_text("#probability") == f"{p[-1]:.3f}"
        assert page.inner_text("#baseline") == f"{p[:15].mean():.3f}"

        with opened(width=390) as phone:  # Another tab is another client.
            phone.wait_for_selector("#logs tr")
            phone.select_option("#recording", "2")
            wait_for_end(phone, 2)
            assert phone.inner_text("#baseline") == "2 of 15…"
            assert MARKUP in phone.inner_text("#recording") and not phone.evaluate("window.hit")

        page.select_option("#sensitivity", "0.20")
        page.select_option("#recording", "1")
        wait_for_end(page, 2)
        assert page.evaluate("trace.data[1].y.at(-1)") == pytest.approx(p[:15].mean() + 0.2)
        with page.expect_download() as started:
            page.click("#export")
        assert ZipFile(started.value.path()).read("records.csv").count(b"\n") == 1 + 17 + 2
        page.click("#restart")
        expect(page.locator("#baseline")).to_have_text("2 of 15…", timeout=90_000)
