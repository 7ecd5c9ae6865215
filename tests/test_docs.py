"""The manual's Python examples run, and its commands and links exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import alula
from alula.cli import app
from alula.media.images import read_image, write_image
from alula.synthetic.clips import render_clip

ROOT = Path(__file__).parents[1]
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


@pytest.fixture(scope="module")
def examples(stills, tmp_path_factory):
    """The files that examples may assume."""
    folder = shutil.copytree(stills.parent, tmp_path_factory.mktemp("docs") / "files")
    write_image(folder / "heron.jpg", read_image(folder / "00000.webp"))
    render_clip(folder / "clip.mp4", seconds=1.5)
    alula.predict_files([folder / "clip.mp4"], folder / "out")
    return folder


@PAGES
def test_python_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "here"))
    names = {}
    for block in re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8")):
        exec(compile(block, page.name, "exec"), names)


@PAGES
def test_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"(?m)(?:^|`)alula ([a-z][^`\n]*)", page.read_text(encoding="utf-8")):
        name, *words = shlex.split(line.rstrip("\\"), comments=True)
        options = {
            option for parameter in commands[name].params for option in parameter.opts + parameter.secondary_opts
        }
        assert {word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word)} <= options | {"--help"}, line


@PAGES
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
