"""Install rfcv into an empty environment, and check that the README's example prints what it shows.

Usage: python scripts/check_install.py WHEEL

The environment lies outside the checkout, holds only the required dependencies, and has nothing
but itself on its PATH, so no Rust. The wheel must also be small, and carry the licences.
"""

import difflib
import os
import re
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
EXAMPLE = re.compile(r"^```python\n(.*?)^```\s+^```text\n(.*?)^```", re.DOTALL | re.MULTILINE)
MAX_WHEEL_BYTES = 3_000_000


def run_installed(wheel: Path, code: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        builder = venv.EnvBuilder(with_pip=True, symlinks=os.name != "nt")
        builder.create(folder)
        paths = builder.ensure_directories(folder)
        python = [paths.env_exe, "-I", "-X", "utf8"]
        options = {"cwd": folder, "env": os.environ | {"PATH": paths.bin_path}, "check": True}
        install = ["-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
        subprocess.run([*python, *install, wheel], **options)
        example = [*python, "-W", "error", "-c", code]
        return subprocess.run(example, stdout=subprocess.PIPE, encoding="utf-8", **options).stdout


def check_licences(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for licence in ROOT.glob("LICENSE*"):
            copies = zipfile.Path(archive).glob(f"*.dist-info/licenses/{licence.name}")
            if [copy.read_bytes() for copy in copies] != [licence.read_bytes()]:
                sys.exit(f"{wheel.name} lacks the current {licence.name}")


def main(wheel: Path) -> None:
    size = wheel.stat().st_size
    if size > MAX_WHEEL_BYTES:
        sys.exit(f"{wheel.name} has {size:,} bytes, over the limit of {MAX_WHEEL_BYTES:,}")
    check_licences(wheel)
    code, shown = EXAMPLE.findall(README.read_text(encoding="utf-8"))[0]
    printed = run_installed(wheel, code)
    if printed != shown:
        lines = shown.splitlines(keepends=True), printed.splitlines(keepends=True)
        sys.exit("".join(difflib.unified_diff(*lines, "README.md", "printed")))
    print(f"{wheel.name} ({size / 1e6:.2f} MB) installs, and prints what the README shows")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
