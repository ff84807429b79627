import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tutorial_quotes_what_the_example_prints(capsys):
    runpy.run_path(str(ROOT / "examples" / "coin_toss.py"))
    printed = capsys.readouterr().out
    quoted = re.findall(r"```text\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.S)
    assert len(quoted) == 2
    for block in quoted:
        assert block in printed
