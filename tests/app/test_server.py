"""The server as the page uses it, and as nobody else may."""

import re
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from driving import add_frames, eventually, get, labelled, post, request

import alula
from alula.app.jobs import Jobs
from alula.app.server import Server
from alula.app.tasks import Train
from alula.media.video import read_frames


def finished(server):
    eventually(lambda: get(server, "study/job")["state"] != "running", True, seconds=120)
    return get(server, "study/job")


def test_only_its_own_page_with_the_token_is_answered(study, serve):
    server = serve(study)
    host = urlsplit(server.address).netloc
    assert server._socket.getsockname()[0] == "127.0.0.1"
    assert request(server, "")[0] == request(server, "", headers={"Origin": f"http://{host}"})[0] == 200
    for path in ("", "api/study/state", "app/assets/main.js", "wrong/api/study/state", "%C3%A9/"):
        assert request(server, path, with_token=False)[0] == 403
    for headers in ({"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
        assert request(server, "api/study/use_model", {"name": "bird"}, headers)[0] == 403
    assert request(server, "api/study/use_model?name=bird")[0] == 405
    assert request(server, "api/study/add", {}, {"Content-Length": "9000000"})[0] == 413
    assert study.settings.model is None
    with pytest.raises(alula.AlulaError, match="Choose another"):
        Server(study, urlsplit(server.address).port)


def test_nothing_outside_the_study_is_served(study, run, serve):
    server = serve(study)
    for path in ("study.sqlite", "app/assets/../study.py", "app/assets/%2e%2e/study.py"):
        assert request(server, path)[0] == 404
    for path in (f"proofread/run?run={run}", "label/footage_picture?file=-1&frame=0", "label/picture?id=7"):
        assert request(server, f"api/{path}")[0] == 400
    assert request(server, "api/study/use_model", {"name": str(run)})[0] == 400
    assert request(server, "api/study/choose_skeleton", {"name": str(run / "run.json"), "revision": 1})[0] == 400


def test_faulty_requests_are_explained_and_change_nothing(study, serve):
    server, [number] = serve(study), add_frames(study, [0], with_labels=True)
    for point, cause in [({"xy": [1, float("nan")]}, "finite"), ({"state": "visible"}, "has a position")]:
        labels = {"animals": [{"points": {"snout": point}}]}
        status, answer = request(server, "api/label/save", {"id": number, "revision": 0, "labels": labels})
        assert status == 400 and cause in answer["error"]
    twice = {"keypoints": [{"name": "a"}, {"name": "a"}], "edges": [], "revision": 1}
    assert "repeat" in request(server, "api/study/edit_skeleton", twice)[1]["error"]
    assert "5 labelled frames" in request(server, "api/study/start", {"task": {"kind": "train"}})[1]["error"]
    assert request(server, "api/study/add", [1])[0] == 400
    assert study.frame(number).revision == 0 and study.settings.skeleton_revision == 1


def test_the_command_needs_no_pytorch_and_a_kill_loses_nothing(study, run):
    [number] = add_frames(study, [0])
    code = "import sys; sys.modules['torch'] = None; from alula.cli import main; main()"
    command = [sys.executable, "-c", code, "app", run, "--study", study.folder, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            server = SimpleNamespace(
                address=next(m[0] for line in process.stdout if (m := re.search(r"http\S+", line)))
            )
            assert 'pip install ".[train]"' in get(server, "study/state")["cannotTrain"]
            post(server, "label/save", id=number, revision=0, labels=labelled(snout=(1, 2)).model_dump())
            where = {"run": "run", "source": get(server, "proofread/run", run="run")["sources"][0], "revision": 0}
            post(server, "proofread/edit", **where, name="name_track", arguments={"track": 0, "name": "Ada"})
        finally:
            process.kill()
    assert study.labels().keypoints[0, 0].tolist() == [1, 2]
    assert "Ada" in alula.load_run(run).load_poses().track_name


def test_corrections_reach_the_export_the_overlay_and_the_analysis(run, clip, serve):
    server = serve(study := alula.open_study(run))
    where = {"run": "run", "source": clip.name}
    post(server, "proofread/edit", **where, revision=0, name="delete_track", arguments={"track": 1})
    assert request(server, "api/proofread/edit", where | {"revision": 0, "name": "undo", "arguments": {}})[0] == 409
    post(server, "study/start", task={"kind": "export run", "run_name": "run", "format": "coco"})
    assert finished(server)["state"] == "done"
    [exported] = study.folder.glob("exports/*/labels.json")
    assert len(alula.load_labels(exported)) == 30
    assert len((run / "analysis" / "tracks.csv").read_text().splitlines()) == 2
    overlay, original = (next(read_frames(path)).image for path in (run / alula.load_run(run).sources[0].overlay, clip))
    drawn = np.abs(overlay[:: len(overlay) // 180, :: len(overlay) // 180].astype(int) - original).max(-1) > 100
    assert drawn[:90].sum() > 20 * max(drawn[100:].sum(), 1)


def test_from_footage_to_a_model_and_a_run(study, clip, serve):
    server = serve(study)
    add_frames(study, range(10), with_labels=True)
    post(server, "study/start", task={"kind": "train", "minutes": 0.03})
    assert "Wait for the job" in request(server, "api/study/start", {"task": {"kind": "suggest"}})[1]["error"]
    assert (job := finished(server))["state"] == "done", job
    [model] = get(server, "study/state")["models"]
    assert (model["name"], model["trained_on"], model["count"]) == ("round-1", 8, "6 points of 2 animals on 2 images")
    held_out = {number for number, *_, role in study.listing() if role == "held out"}
    assert {frame["id"] for frame in model["worst"]} == held_out and model["error_px"] > 0

    post(server, "study/start", task={"kind": "predict", "model": "round-1", "max_animals": 1})
    server.halt()
    server = serve(study)  # the job outlives its server
    assert (job := finished(server))["state"] == "done", job
    assert get(server, "proofread/run", run="round-1-max-1")["sources"] == [clip.name]


def test_a_job_is_cancelled_and_one_that_dies_is_reported(study, serve):
    server = serve(study)
    add_frames(study, range(5), with_labels=True)
    post(server, "study/start", task={"kind": "train", "minutes": 1})
    post(server, "study/cancel")
    assert finished(server)["state"] == "cancelled" and not get(server, "study/state")["models"]
    jobs = Jobs(study)
    jobs.start(Train(kind="train", minutes=1))
    jobs._process.kill()
    jobs._process.wait()
    assert jobs.status().state == "failed" and "log.txt" in jobs.status().message
