import os
import subprocess
import sys
from importlib.util import find_spec

import discs
import pytest

from alula.core.errors import AlulaError
from alula.media.images import write_image
from alula.pipeline.options import Options
from alula.pipeline.predict import predict_files

# Ray reads its settings on import, so the cluster and its driver get a process of their own.
ON_A_CLUSTER = """
import tempfile, ray, discs
from alula.pipeline import cluster, predict
from alula.pipeline.options import Options

# Ray's API server asks cloud metadata services where it runs, even with usage reporting off.
ray._private.node.Node.start_api_server = lambda *_, **__: None
predict.load = lambda *_, **__: discs.disc_model("model")
cluster._process = discs.process_and_die_once
with tempfile.TemporaryDirectory() as scratch:
    started = ray.init("local", num_cpus=1, num_gpus=0, object_store_memory=80_000_000, _temp_dir=scratch)
    try:
        assert started["gcs_address"].startswith("127.0.0.1:")
        predict.predict_files("in", "out", Options(lift=False), ray=started["gcs_address"])
    finally:
        ray.shutdown()
"""
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_a_cluster_that_loses_a_worker_gives_the_same_table(tmp_path, disc_model):
    for name in ("a.png", "z.png"):
        write_image(tmp_path / "in" / name, discs.draw({0: (100, 90, 40)}))
    (tmp_path / "in/broken.jpg").touch()
    discs.write_clip(tmp_path / "in/m.mp4", [{0: (40 + 3 * t, 90, 20)} for t in range(40)])
    alone = predict_files(tmp_path / "in", tmp_path / "alone", Options(lift=False))

    environment = os.environ | LOOPBACK_ONLY | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", ON_A_CLUSTER], cwd=tmp_path, env=environment, check=True, timeout=300)
    assert (tmp_path / "model/died").exists() and (tmp_path / "out/overlays/m.mp4").exists()
    for name in ("poses.csv", "frames.csv", "sources.jsonl"):
        assert (tmp_path / "out" / name).read_bytes() == (alone.folder / name).read_bytes()


def test_alula_does_not_start_a_cluster_itself(tmp_path, disc_model):
    write_image(tmp_path / "a.png", discs.draw({}))
    with pytest.raises(AlulaError, match="running cluster"):
        predict_files(tmp_path / "a.png", tmp_path / "out", ray="local")
