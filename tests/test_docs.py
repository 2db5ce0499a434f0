import re
import runpy

import pytest

import tflite_exporter
from support import ROOT
from tflite_exporter.cli import _COMMANDS, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def test_the_operators_page_is_current():
    script = runpy.run_path(ROOT / "scripts/write_operators_page.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run scripts/write_operators_page.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_the_readmes_commands_on_the_digit_classifier_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    readme = PAGES[0].read_text(encoding="utf-8")
    for command in re.findall(r"^tflite-exporter (.* testdata/.*)", readme, re.MULTILINE):
        assert main([str(ROOT / word) if word.startswith("testdata/") else word for word in command.split()]) == 0
    assert re.search(r"0\.99\d+  seven\n", capsys.readouterr().out) and (tmp_path / "digits.html").exists()


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in tflite_exporter.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_flag_is_documented(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"(?<![\w-])--\w[\w-]+", capsys.readouterr().out)) - {"--help"}
    text = (ROOT / "docs/cli.md").read_text(encoding="utf-8") if command == "convert" else MANUAL
    assert sorted(flag for flag in flags if not re.search(rf"{flag}(?![\w-])", text)) == []
