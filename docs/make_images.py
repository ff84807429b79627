"""Make the pictures in plots.md by running its code. The last one needs Chromium."""

import io
import re
import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
THEMES = ("background:#fff;color:#111", "background:#1e1e1e;color:#ddd")


def save_small(png, path):
    image = Image.open(png).convert("RGB")
    image.quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def save_screenshot(shown, path):
    body = "<hr>".join(each._repr_html_() for each in shown)
    panes = "".join(f'<div style="flex:1;padding:4px 14px;{t}">{body}</div>' for t in THEMES)
    style = "margin:0;display:flex;min-height:100vh;font:13px sans-serif"
    with tempfile.TemporaryDirectory() as scratch:
        page, shot = Path(scratch, "page.html"), Path(scratch, "shot.png")
        page.write_text(f'<!doctype html><meta charset="utf-8"><body style="{style}">{panes}')
        # Chromium's sandbox cannot start in a container, and the page is this script's own.
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
        view = ["--hide-scrollbars", "--window-size=1140,620", f"--screenshot={shot}"]
        command = [*browser, f"--user-data-dir={scratch}", *view, page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        save_small(shot, path)


def main():
    page = (DOCS / "plots.md").read_text(encoding="utf-8")
    *plots, notebook = (DOCS / link for link in re.findall(r"\((images/\w+\.png)\)", page))
    notebook.parent.mkdir(exist_ok=True)
    plt.switch_backend("agg")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    for number, path in zip(plt.get_fignums(), plots, strict=True):
        png = io.BytesIO()
        plt.figure(number).savefig(png, dpi=90)
        save_small(png, path)
    save_screenshot([names["result"], names["forest"]], notebook)


if __name__ == "__main__":
    main()
