import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from qad_core.report.charts import DARK, QUANTUM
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
def serving(program, background, tmp_path_factory):
    @contextmanager
    def serve(bundle, port=0):
        bundle.save(path := tmp_path_factory.mktemp("eeg") / "model.qad")
        command = [program("qad"), "serve", path, "--port", port]
        with background(command, stderr=subprocess.PIPE, text=True) as server:
            yield server.stderr.readline().split()[-1]

    return serve


@pytest.fixture(scope="module")
def opened(program):
    """Open a dashboard; fail on a foreign request or a console error but for a failed request."""
    with sync_playwright() as pw:
        context = pw.chromium.launch(executable_path=program("chromium")).new_context()
        context.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)

        @contextmanager
        def open_page(address, width=1280):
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
            assert not [fault for fault in faults if "Failed to load resource" not in str(fault)]

        yield open_page


def exported(page):
    with page.expect_download() as started:
        page.click("#export")
    return pd.read_csv(ZipFile(started.value.path()).open("records.csv"))


def wait_for_end(page, n):
    expect(page.locator("#position")).to_have_text(f"Reading {n} of {n}", timeout=90_000)
    expect(page.locator("#play")).to_have_text("Play")


def test_the_dashboard_shows_what_the_model_computes(serving, opened, bundle, page_faults, until):
    bands = bundle.held_out[0].bands
    p = bundle.model.probabilities(with_focus_ratio(bands))[:, 1]
    with serving(bundle) as address, opened(address) as page:
        wait_for_end(page, 17)
        notice = page.inner_text(".notice")
        assert "no medical tool" in notice and "On unseen subjects" in notice
        assert "at chance" in notice
        assert page.locator(".js-plotly-plot").count() == page.locator(".plot").count() == 7
        assert page.evaluate("trace.data[0].y") == pytest.approx(p)
        assert page.evaluate("bands.data[2].y") == pytest.approx(bands[:, 2] + bands[:, 3])
        assert page.inner_text("#probability") == f"{p[-1]:.3f}"
        assert page.inner_text("#baseline") == f"{p[:15].mean():.3f}"

        with opened(address, width=390) as phone:  # Another tab is another client.
            phone.wait_for_selector("#logs tr")
            wait_for_end(phone, 17)
            phone.emulate_media(color_scheme="dark")
            until(lambda: phone.evaluate("trace.data[0].line.color") == DARK[QUANTUM])
            assert not page_faults(phone)
            phone.once("dialog", lambda question: question.dismiss())
            phone.select_option("#recording", "2")
            expect(phone.locator("#recording")).to_have_value("0")
            phone.once("dialog", lambda question: question.accept())
            phone.select_option("#recording", "2")
            wait_for_end(phone, 2)
            assert phone.inner_text("#baseline") == "2 of 15…"
            assert MARKUP in phone.inner_text("#recording") and not phone.evaluate("window.hit")

        page.select_option("#sensitivity", label="Low (margin 0.20)")
        page.select_option("#recording", "1")
        wait_for_end(page, 2)
        assert page.evaluate("trace.data[1].y.at(-1)") == pytest.approx(p[:15].mean() + 0.2)
        records, videos = exported(page), [r.video for r in bundle.held_out]
        assert records.video.tolist() == [float(videos[0])] * 17 + [float(videos[1])] * 2
        page.click("#restart")
        expect(page.locator("#baseline")).to_have_text("2 of 15…", timeout=90_000)


def test_the_session_outlives_the_service_and_a_new_model_is_loaded(
    serving, opened, bundle, free_port
):
    first, port = bundle.held_out[0], free_port()
    p = bundle.model.probabilities(with_focus_ratio(first.bands))[:, 1]
    with ExitStack() as running, opened(running.enter_context(serving(bundle, port))) as page:
        wait_for_end(page, 17)
        page.locator("#scores").scroll_into_view_if_needed()
        running.close()
        expect(page.get_by_role("alert")).to_be_in_viewport()
        page.select_option("#recording", "1")
        expect(page.get_by_role("status")).to_contain_text("The recording was not changed.")
        assert page.input_value("#recording") == "0"

        with serving(bundle, port):
            expect(page.get_by_role("status")).to_contain_text("the session goes on")
            page.select_option("#recording", "1")
            wait_for_end(page, 2)
            assert page.inner_text("#baseline") == f"{p[:15].mean():.3f}"
            assert exported(page).reading.tolist() == list(range(1, 20))
            expect(page.get_by_role("alert")).to_be_hidden()

        # As in a `reference` model of 0.1.0, no recording is long enough to calibrate on.
        short = tuple(replace(first, bands=part) for part in np.split(first.bands, [7, 14]))
        with serving(replace(bundle, held_out=short, target="something else"), port):
            expect(page.locator("#target")).to_have_text("something else")
            wait_for_end(page, 3)
            assert page.inner_text("#baseline") == f"{p[:15].mean():.3f}"
