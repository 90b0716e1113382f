import re
import shlex
import subprocess
import sys
from pathlib import Path

import lowbench as lb
from helpers import cli, write

ROOT = Path(__file__).parents[1]


def test_the_tutorial_runs_as_written():
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL):
        if language == "sh":
            for line in code.splitlines():
                cli(*shlex.split(line)[1:])
        elif named := re.match(r"# (\S+\.py)", code):
            write(named[1], code)
        else:
            subprocess.run([sys.executable, write("script.py", code)], check=True)

    page = lb.leaderboard().read_text()
    assert all(name in page for name in ("stretch+detr-r50", "gamma+glow", "stretch:percentile=95+glow"))
    assert lb.get_run("stretch+detr-r50").slices["light=Dim"].metrics["ap50"] > 0.5


def test_the_manuals_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.MULTILINE)
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
