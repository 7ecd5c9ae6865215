"""What works, and what is said, where the train extra is not installed."""

import subprocess
import sys

HIDE_EXTRA = "import sys; sys.modules.update(dict.fromkeys(['torch', 'transformers', 'accelerate']))\n"


def run(code, *arguments, cwd=None):
    done = subprocess.run([sys.executable, "-c", code, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_everyday_commands_run(stills, tmp_path):
    code = """
from alula.cli import app
labels, photo = sys.argv[1:]
for command in [
    ["models"],
    ["check", labels],
    ["predict", photo, "-o", "run"],
    ["convert", labels, "labels.csv", "--to", "csv"],
    ["eval", labels, "--model", "bird", "--six-scales", "--flip-test"],
]:
    assert not app(command, standalone_mode=False), command
"""
    assert "pck@0.05" in run(HIDE_EXTRA + code, stills, stills.with_name("00000.webp"), cwd=tmp_path)
    assert len((tmp_path / "run" / "poses.csv").read_text().splitlines()) > 1


def test_whatever_needs_the_extra_says_how_to_install_it(tmp_path):
    code = """
import importlib, alula
for attempt in [
    lambda: alula.train("labels.json", "out"),
    lambda: alula.import_model("model.pth", "out"),
    lambda: alula.export("bird", "bird.onnx"),
    lambda: alula.calibrate("model", "labels.json"),
    lambda: alula.build("resnet-18", 3),
    lambda: alula.load("bird", device="cuda"),
    lambda: importlib.import_module("alula.nn"),
    lambda: importlib.import_module("alula.runtime.context"),
]:
    try:
        attempt()
    except alula.AlulaError as error:
        print(error)
"""
    assert run(HIDE_EXTRA + code, cwd=tmp_path).count('pip install ".[train]"') == 8


def test_openvino_reports_nothing_and_stays_whole_for_the_program_around():
    code = """
import sys
finders = list(sys.meta_path)
import alula.runtime.cpu, openvino
assert not [name for name in sys.modules if "telemetry" in name or "tools.ovc" in name]
assert sys.meta_path == finders
sys.modules["openvino_telemetry"] = None  # this test's own import of the converter must not report either
from openvino import convert_model
print(convert_model.__module__)
"""
    assert run(code).startswith("openvino.tools.ovc")
