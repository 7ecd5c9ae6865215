import numpy as np
import pytest

from alula.core.poses import Poses
from alula.core.skeleton import Skeleton
from alula.formats.run import FRAMES, POSES, rows, save_run
from alula.report import write_report

SKELETON = Skeleton(names=["left_eye", "right_eye", "<i>tail</i>"], edges=[("left_eye", "<i>tail</i>")])
SHAPE = np.array([[20.0, 20, 30], [60, 20, -30], [40, 60, 0]])


@pytest.fixture
def make_report(tmp_path):
    """Write a run and its report from rows of (source, frame, time, track, confidence). Track -1 is no animal.

    `edit` may change the poses before they are written.
    """

    def make(sources, table, solid=True, edit=None, settings=None, skeleton=SKELETON):
        source, frame, time, track, confidence = (np.array([row[i] for row in table]) for i in range(5))
        found = track >= 0
        xyz = np.tile(np.resize(SHAPE, (len(skeleton), 3)), (len(table), 1, 1))
        confidence = np.tile(confidence[:, None], len(skeleton))
        boxes = np.where(found[:, None], [10, 10, 70, 70], np.nan)
        keys = {"source": source, "frame": frame, "time": time, "track": track}
        poses = Poses(xyz[..., :2], confidence, boxes, skeleton, xyz=xyz * (solid or np.nan), **keys)
        if edit:
            edit(poses)
        with (tmp_path / POSES).open("w", encoding="utf-8", newline="") as file:
            rows.write_header(file, rows.POSE_COLUMNS + rows.REVIEW_COLUMNS)
            rows.write_poses(file, poses.select(found), review_columns=True)
        with (tmp_path / FRAMES).open("w", encoding="utf-8", newline="") as file:
            rows.write_header(file, rows.FRAME_COLUMNS)
            rows.write_frames(file, source, frame, time, track, boxes)
        save_run(tmp_path, skeleton, settings or {"model": "<u>bird</u>"}, sources)
        return write_report(tmp_path)

    return make


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, or on a request for anything but a local file."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    yield page
    page.close()
    assert not faults
