"""Gather the licences of the crates that are linked into the extension, in LICENSE-THIRD-PARTY.

Usage: python scripts/licenses.py [--check]

With --check it writes nothing, and fails if the file is out of date.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "LICENSE-THIRD-PARTY"
# One file serves every released wheel.
TARGETS = [
    "aarch64-apple-darwin",
    "aarch64-unknown-linux-gnu",
    "aarch64-unknown-linux-musl",
    "x86_64-pc-windows-msvc",
    "x86_64-unknown-linux-gnu",
    "x86_64-unknown-linux-musl",
]
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
OFFERS_APACHE = re.compile(r"([\w.-]+ OR )*Apache-2\.0( OR [\w.-]+)*")
RULE = "=" * 80
PREFACE = """\
rfcv's extension is linked with Rust's standard library and with these crates, some of them on one
platform only. Their licences and notices follow the list. The standard library, and each crate
marked *, which comes with no text of its own, are used under the Apache License 2.0 given below.

scripts/licenses.py writes this file.
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, encoding="utf-8")


def linked_crates() -> list[dict]:
    # The metadata alone would count macros, and features that only tests turn on.
    options = ["--package=rfcv-bindings", "--edges=normal,no-proc-macro", "--prefix=none"]
    tree = cargo("tree", *options, *(f"--target={target}" for target in TARGETS))
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    return [c for c in crates if c["source"] and (c["name"], f"v{c['version']}") in linked]


def notices() -> str:
    listed, users = set(), defaultdict(set)
    for crate in linked_crates():
        name, licence = crate["name"], crate["license"]
        folder = Path(crate["manifest_path"]).parent
        files = [f for f in folder.iterdir() if f.is_file() and LICENCE_FILE.match(f.name)]
        if not files and not OFFERS_APACHE.fullmatch(licence or ""):
            sys.exit(f"{name} comes with no text for its licence, {licence}")
        listed.add(f"{name}: {licence}{'' if files else ' *'}\n")
        for file in files:
            users[file.read_text(encoding="utf-8").strip("\n")].add(name)
    sections = sorted(
        f"{RULE}\n{'\n'.join(sorted(names))}\n{RULE}\n\n{text}\n" for text, names in users.items()
    )
    return "\n".join([PREFACE, "".join(sorted(listed)), *sections])


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            OUTPUT.write_text(notices(), encoding="utf-8", newline="\n")
        case ["--check"]:
            if OUTPUT.read_text(encoding="utf-8") != notices():
                sys.exit(f"{OUTPUT.name} does not match Cargo.lock: run `make licenses`")
        case _:
            sys.exit(__doc__)
