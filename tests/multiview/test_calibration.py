from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import alula
from alula.formats.cameras import cameras_as_toml
from alula.formats.dlt import load_dlt
from alula.multiview.boards import BoardFinder, suggest_settings
from alula.multiview.calibration import fit_cameras
from alula.multiview.quality import judge_cameras
from alula.pipeline.board_footage import BoardFootage, camera_names, read_shots
from alula.synthetic.rigs import ring_of_cameras

CHARUCO = alula.Board(board_x=7, board_y=6, square_length=40, marker_length=30, unit="mm")
CHECKERS = alula.Board(board_x=8, board_y=6, square_length=40)  # looks the same upside down
CAMERAS = ring_of_cameras(3, 1000, step=25)
SQUARE_PX = 60


def board_poses(board, count, tilt=25, seed=0):
    """For each shot, a function from the board's plane to the world, before the second camera."""
    rng = np.random.default_rng(seed)
    turns = Rotation.from_euler("zxy", rng.uniform(-1, 1, (count, 3)) * [180, tilt, tilt], degrees=True).as_matrix()
    shifts, middle = rng.uniform(-150, 150, (count, 3)), board.corners.mean(0)
    return [
        lambda points, turn=turn, shift=shift: (points - middle) @ turn.T @ CAMERAS[1].rotation + shift
        for turn, shift in zip(turns, shifts, strict=True)
    ]


def corners_seen(board=CHARUCO, count=14, tilt=25):
    xyz = np.stack([place(board.corners) for place in board_poses(board, count, tilt)])
    pixels = np.stack([camera.project(xyz) for camera in CAMERAS])
    return pixels + np.random.default_rng(1).normal(0, 0.15, pixels.shape)


def fit(pixels, board=CHARUCO):
    return fit_cameras([camera.name for camera in CAMERAS], [(1280, 1024)] * 3, board, pixels)


def printed(board):
    size = (board.board_x, board.board_y)
    if board.marker_length:
        dictionary = cv2.aruco.getPredefinedDictionary(
            getattr(cv2.aruco, f"DICT_{board.marker_bits}X{board.marker_bits}_50")
        )
        pattern = cv2.aruco.CharucoBoard(size, board.square_length, board.marker_length, dictionary)
        pattern.setLegacyPattern(board.legacy)
        image = pattern.generateImage(tuple(SQUARE_PX * side for side in size))
    else:
        image = np.kron(np.indices(size[::-1]).sum(0) % 2 * 255, np.ones((SQUARE_PX, SQUARE_PX))).astype(np.uint8)
    return cv2.GaussianBlur(np.pad(image, SQUARE_PX, constant_values=255), (0, 0), 1)


def baselines(cameras):
    return [np.linalg.norm(camera.position - cameras[0].position) for camera in cameras[1:]]


@pytest.mark.parametrize("board", [CHARUCO, CHECKERS], ids=["charuco", "checkerboard"])
def test_photos_of_a_board_give_the_true_cameras(board, tmp_path):
    half = np.diag([0.5, 0.5, 1])
    cameras = [
        replace(c, distortions=np.zeros(5), matrix=half @ c.matrix + np.diag([300, 300, 0])) for c in CAMERAS[:2]
    ]
    outline, image = np.array([[0, 0, 0], [4, 0, 0], [4, 4, 0], [0, 4, 0]]), printed(board)
    for shot, place in enumerate(board_poses(board, 8)):
        for camera in cameras:
            on_paper, filmed = (
                (outline[:, :2] + 2) * SQUARE_PX - 0.5,
                camera.project(place(outline * board.square_length)),
            )
            warp = cv2.getPerspectiveTransform(np.float32(on_paper), np.float32(filmed))
            (tmp_path / camera.name).mkdir(exist_ok=True)
            if (camera.name, shot) != ("cam2", 1):  # a lost photo must not put the rest out of step
                cv2.imwrite(
                    tmp_path / camera.name / f"{shot}.png",
                    cv2.warpPerspective(image, warp, (640, 512), borderValue=128),
                )
    result = alula.calibrate_cameras([tmp_path], board, tmp_path / "cameras.toml")
    loaded, unit = alula.load_cameras(result.path)
    assert [camera.name for camera in loaded] == ["cam1", "cam2"] and unit == board.unit and result.chart.is_file()
    assert result.error_px < 0.3 and not any(camera.faults for camera in result.quality)
    np.testing.assert_allclose(baselines(loaded), baselines(cameras), rtol=0.015)


def test_lenses_and_places_are_found_despite_stray_corners_and_a_turned_board():
    pixels = corners_seen(CHECKERS)
    pixels[1, ::3] = pixels[1, ::3, ::-1]
    pixels[0, :7], pixels[2, 7:] = np.nan, np.nan  # the outer two never see it together
    pixels[1, :, 4] += 6
    cameras = fit(pixels, CHECKERS).cameras
    np.testing.assert_allclose(baselines(cameras), baselines(CAMERAS), rtol=0.01)
    np.testing.assert_allclose([c.focal_length for c in cameras], [c.focal_length for c in CAMERAS], rtol=0.01)


def test_the_camera_that_is_out_of_step_is_the_one_blamed():
    pixels = corners_seen()
    assert not any(camera.faults for camera in judge_cameras(fit(pixels)))
    pixels[2, 8:] = np.roll(pixels[2, 8:], 1, axis=0)
    assert ["out of step" in "".join(camera.faults) for camera in judge_cameras(fit(pixels))] == [False, False, True]


def test_a_board_that_is_never_tilted_is_a_fault():
    assert "Tilt it" in judge_cameras(fit(corners_seen(tilt=2)))[0].faults[-1]


def test_a_camera_that_shares_no_shot_is_named():
    pixels = corners_seen()
    pixels[:2, :5], pixels[2, 5:] = np.nan, np.nan
    with pytest.raises(alula.AlulaError, match="cam3: hardly ever sees the board at the same time as cam1, cam2"):
        fit(pixels)


@pytest.mark.parametrize(
    ("filmed", "stated", "advice"),
    [
        (CHARUCO, {"board_x": 6, "board_y": 7}, "board_x = 7, board_y = 6"),
        (CHARUCO, {"marker_bits": 5}, "marker_bits = 4"),
        (CHARUCO.model_copy(update={"legacy": True}), {"legacy": False}, "legacy = true"),
        (CHECKERS, {"board_x": 7, "board_y": 5}, "board_x = 8, board_y = 6"),
        (CHECKERS, {"marker_length": 30}, "no marker_length"),
    ],
)
def test_the_wrong_setting_of_a_board_is_named(filmed, stated, advice):
    wrong = filmed.model_copy(update=stated)
    assert np.isnan(BoardFinder(wrong).find(printed(filmed))).all()
    assert suggest_settings(wrong, [printed(filmed)]) == advice


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["day-left-board.mp4", "day-right-board.mp4"], ["left", "right"]),
        (["a/top/board.mp4", "a/side/board.mp4"], ["top", "side"]),
        (["x_cam-1.mp4", "x_cam-2.mp4"], ["cam-1", "cam-2"]),
        (["board.mp4", "board_2.mp4"], ["board", "board_2"]),
    ],
)
def test_cameras_are_named_by_what_differs(paths, names):
    assert camera_names([BoardFootage(Path(path), []) for path in paths]) == names


def test_videos_are_sampled_at_the_same_instants_despite_an_offset(tmp_path):
    for name, frames in (("early", range(240)), ("late", range(45, 200))):
        writer = cv2.VideoWriter(str(tmp_path / f"{name}.avi"), cv2.VideoWriter_fourcc(*"FFV1"), 30, (16, 16))
        for frame in frames:
            writer.write(np.full((16, 16, 3), frame, np.uint8))
        writer.release()
    shots = read_shots([BoardFootage(tmp_path / f"{name}.avi", []) for name in ("early", "late")], [0, 1.5])
    early, late = ({shot: int(image[0, 0, 0]) for shot, image in own} for own in shots)
    assert (len(early), len(late)) == (120, 77) and late.items() <= early.items()


def test_the_real_boards_beat_anipose_own_calibration_by_its_own_measure(shared_data, tmp_path):
    peer = pytest.importorskip("aniposelib.cameras")
    mouse = shared_data / "cameras/mouse"
    videos = sorted(mouse.glob("*/calibration_images/*.mp4"))
    result = alula.calibrate_cameras(videos, mouse / "board.toml", tmp_path / "cameras.toml")
    finder = BoardFinder(alula.Board(board_x=8, board_y=11, square_length=24, marker_length=18.75))
    corners = np.stack([finder.find(cv2.imread(next(video.parent.glob("*-4.jpg")), 0)) for video in videos])
    ours, theirs = (peer.CameraGroup.load(path) for path in (result.path, mouse / "calibration.toml"))
    assert ours.get_names() == ["back", "mid", "top"]
    errors = [
        group.reprojection_error(group.triangulate(corners), corners)
        for group in (ours, theirs.subset_cameras([0, 1, 3]))
    ]
    assert np.nanmean(np.abs(errors[0])) < min(0.3, np.nanmean(np.abs(errors[1])))


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("cam2", "CAM1", "same name"),
        ("[[1000.0", "[[nan", "matrix"),
        ("rotation", "turn", "rotation"),
        ("]\n", "\n", "TOML"),
    ],
)
def test_a_damaged_calibration_is_refused_with_its_cause(tmp_path, old, new, fault):
    (path := tmp_path / "c.toml").write_text(cameras_as_toml(CAMERAS).replace(old, new))
    with pytest.raises(alula.AlulaError, match=f"c.toml.*{fault}"):
        alula.load_cameras(path)


@pytest.mark.parametrize(
    ("separator", "mark", "head"), [(",", ".", ""), (";", ",", "left;right\r\n\r\n"), ("  ", ".", "")]
)
def test_dlt_files_as_spreadsheets_save_them_project_by_the_published_formula(tmp_path, separator, mark, head):
    table = np.random.default_rng(2).normal(size=(11, 2))
    text = head + "".join(separator.join(str(value).replace(".", mark) for value in row) + "\r\n" for row in table)
    (path := tmp_path / "dlt.csv").write_bytes(text.encode("utf-8-sig"))
    for camera, coefficients in zip(load_dlt(path), table.T, strict=True):
        point = camera.position + camera.rotation.T @ [0.1, 0.2, 1]
        u, v, divisor = np.append(coefficients, 1).reshape(3, 4) @ np.append(point, 1)
        np.testing.assert_allclose(camera.project(point), [u / divisor, v / divisor])
