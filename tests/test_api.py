"""What `alula` exports."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import alula

ROOT = Path(__file__).parents[1]
# Every import that the manual of 0.2.0 shows.
RELEASED = {
    "analysis.wingbeat": "wingbeats",
    "drawing.overlay": "draw_poses",
    "drawing.views": "draw_3d",
    "formats": "load_labels load_predictions save_labels",
    "formats.converting": "convert_labels",
    "formats.run": "load_run",
    "lifting.learning": "fit_prior",
    "media.images": "read_image write_image",
    "nn": "RMPG GatedLSBlock count_gflops count_parameters",
    "pipeline.analyze": "Scale analyze",
    "pipeline.evaluate": "evaluate",
    "pipeline.evaluate_files": "save_evaluations",
    "pipeline.lift": "lift_file",
    "pipeline.options": "Options",
    "pipeline.predict": "predict_files",
    "pipeline.suggest": "suggest_frames",
    "report": "write_report",
    "runtime.context": "save_context_plot",
    "runtime.importing": "import_model",
    "synthetic.clips": "Clip render_clip",
    "synthetic.stills": "render_stills",
    "training.checks": "check_labels preview_labels",
}


@pytest.mark.parametrize("module", list(RELEASED))
def test_released_import_paths_are_true_homes_and_are_exported(module):
    for name in RELEASED[module].split():
        value = getattr(import_module(f"alula.{module}"), name)
        assert value.__module__.startswith(f"alula.{module}") or name == "Scale"  # which `analysis` itself needs
        assert getattr(alula.nn if module == "nn" else alula, name) is value


def test_every_name_in_the_manual_is_exported():
    text = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    used = set(re.findall(r"(?<![\w./-])alula\.(\w+)(?![\w.])", text))
    assert len(used) > 15 and used - {"formats", "report", "synthetic"} <= set(alula.__all__)


@pytest.mark.parametrize("name", alula.__all__)
def test_an_exported_function_explains_each_argument(name):
    value = getattr(alula, name)
    assert inspect.getdoc(value)
    if inspect.isfunction(value):
        signature = inspect.signature(value)
        assert [each for each in signature.parameters if not re.search(rf"\b{each}\b", value.__doc__)] == []
        assert signature.return_annotation is not signature.empty


def test_nothing_heavy_is_imported_until_it_is_used():
    code = "import alula.cli, sys; assert 'numpy' not in sys.modules; alula.correct; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", f"{code}; alula.nn.RMPG"], check=True)
