import os
import subprocess
import sys
from pathlib import Path

from alula.formats.run import load_run

ROOT = Path(__file__).parents[1]


def test_a_wheel_installed_outside_the_checkout_runs_the_demo(tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, ROOT], check=True)
    code = f"import alula.cli; assert alula.__file__.startswith({str(site)!r}); alula.cli.main()"
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", code, "demo", "-o", "demo"], cwd=tmp_path, env=environment, check=True)
    [report] = (tmp_path / "demo").rglob("report.html")
    poses = load_run(report.parent).poses
    assert poses["track"].nunique() == 2 and poses["z3d"].notna().mean() > 0.95
