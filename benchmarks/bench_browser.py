"""The time from a key press on a slider to the new picture, in JupyterLab and Chromium."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import jupyterlab_driver as driver

# Resolves on the first frame after plotly has drawn what the key press brought.
WATCH = """lab => { window.dgdeWait = new Promise((resolve) => {
  lab.addEventListener("keydown", () => {
    const start = performance.now();
    lab.querySelector(".dgde-plot").once("plotly_react", () =>
      requestAnimationFrame(() => resolve(performance.now() - start)));
  }, { once: true, capture: true });
}); }"""

if driver.CHROMIUM is None:
    print("No Chromium on PATH, so the browser is not timed.")
    sys.exit()

with (
    tempfile.TemporaryDirectory() as folder,
    driver.jupyterlab(Path(folder)) as address,
    driver.chromium_page() as page,
):
    driver.open_notebook(page, address, "00_tour.ipynb")
    for lab in driver.run_all(page):
        lab.scroll_into_view_if_needed()
        samples = []
        for key in ["ArrowLeft", "ArrowRight"] * 8:
            lab.evaluate(WATCH)
            lab.locator(".noUi-handle").first.press(key)
            samples.append(page.evaluate("window.dgdeWait"))
            page.wait_for_timeout(300)
        print(f"{lab.locator('b').first.inner_text()}: median {statistics.median(samples):.0f} ms")
