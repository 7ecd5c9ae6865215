from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import alula
from alula.cli import app
from alula.pipeline.camera_inputs import CameraInput, assign_cameras

TIMES = np.arange(150) / 100


def knocked(camera, degrees):
    turn = Rotation.from_euler("xy", [degrees, degrees], degrees=True).as_matrix()
    return replace(camera, rotation=turn @ camera.rotation, translation=turn @ camera.translation)


def test_the_table_has_its_columns_and_true_millimetres(flight):
    aviary, world = flight
    assert world.path.read_text().startswith("frame,time,track,keypoint,x,y,z,error_px,views\n")
    poses = world.load_poses()
    assert poses.frame.tolist() == list(range(400)) and not poses.track.any()
    assert aviary.errors(poses).mean() < 1 and world.record.unit == "mm"


def test_cameras_that_start_apart_and_run_at_other_rates_are_matched(aviary):
    starts, inputs = [0, 0.37, -0.215, 0], []
    for camera, start, rate in zip(aviary.cameras, starts, [100, 100, 100, 120], strict=True):
        times = np.arange(2 * rate) / rate
        inputs.append(aviary.table(camera.name, aviary.film(camera, aviary.birds(times + start)), times))
    world = aviary.triangulate(inputs)
    np.testing.assert_allclose([camera.offset_s for camera in world.record.cameras], starts, atol=0.001)
    assert aviary.errors(world.load_poses()).mean() < 1.5


def test_a_given_offset_is_kept_and_an_unknown_name_refused(aviary):
    still = aviary.birds(0 * TIMES[:30])
    inputs = [aviary.table(camera.name, aviary.film(camera, still), TIMES) for camera in aviary.cameras[:2]]
    assert aviary.triangulate(inputs, offsets={"cam2": 0.1}).load_poses().frame.tolist() == list(range(10, 30))
    with pytest.raises(alula.AlulaError, match="--offset names left"):
        aviary.triangulate(inputs, offsets={"left": 0.1})


def test_a_still_animal_gives_no_offset(aviary):
    still = aviary.birds(0 * TIMES)
    world = aviary.triangulate([aviary.table(c.name, aviary.film(c, still), TIMES) for c in aviary.cameras])
    assert [camera.offset_s for camera in world.record.cameras] == [0, 0, 0, 0]


@pytest.mark.parametrize("views", [2, 4])
def test_animals_keep_their_identities_through_one_views_swap_and_absence(aviary, views):
    inputs = []
    for index, camera in enumerate(aviary.cameras[:views]):
        pixels = aviary.film(camera, aviary.birds(TIMES, 3))[:, aviary.rng.permutation(3)]
        if index == 0:
            pixels[70:] = pixels[70:, [1, 2, 0]]
            pixels[20:30] = np.nan
        inputs.append(aviary.table(camera.name, pixels, TIMES))
    poses = aviary.triangulate(inputs).load_poses()
    errors = aviary.errors(poses, 3)
    assert len(poses) == (450 if views > 2 else 420) and errors.min(1).max() < 4
    assert len(set(zip(poses.track, errors.argmin(1), strict=True))) == 3


def test_animals_are_followed_where_no_view_has_identities(aviary):
    order = [aviary.rng.random((60, 3)).argsort()[..., None, None] for _ in range(3)]
    pixels = [aviary.film(camera, aviary.birds(TIMES[:60], 3)) for camera in aviary.cameras]
    inputs = [aviary.table(f"cam{n + 1}", np.take_along_axis(pixels[n], order[n], 1), TIMES) for n in range(3)]
    poses = aviary.triangulate(inputs, max_offset_s=0).load_poses()
    assert len(poses) == 180 and len(set(zip(poses.track, aviary.errors(poses, 3).argmin(1), strict=True))) == 3


def test_a_view_that_swaps_left_and_right_is_set_right(aviary):
    pixels = [aviary.film(camera, aviary.birds(TIMES)) for camera in aviary.cameras[:3]]
    pixels[1][40:90] = pixels[1][40:90, :, aviary.skeleton.flip_order]
    poses = aviary.triangulate([aviary.table(f"cam{n + 1}", own, TIMES) for n, own in enumerate(pixels)]).load_poses()
    assert aviary.errors(poses).max() < 3 and (poses.views[40:90] == 3).mean() > 0.97


@pytest.mark.parametrize(("count", "wrong"), [(4, 0), (4, 2), (3, 1)])
def test_a_camera_that_moved_is_named_and_left_out(aviary, caplog, count, wrong):
    cameras = [knocked(camera, 1.5 * (index == wrong)) for index, camera in enumerate(aviary.cameras)]
    world = aviary.triangulate(aviary.tables(TIMES)[:count], cameras)
    assert [camera.name for camera in world.record.cameras if camera.left_out] == [f"cam{wrong + 1}"]
    assert not any(camera.offset_s for camera in world.record.cameras if not camera.left_out)
    assert f"cam{wrong + 1} is left out" in caplog.text and aviary.errors(world.load_poses()).mean() < 4


def test_two_cameras_that_disagree_are_refused_and_nothing_is_written(aviary):
    with pytest.raises(alula.AlulaError, match="no two cameras agree"):
        aviary.triangulate(aviary.tables(TIMES)[:2], [aviary.cameras[0], knocked(aviary.cameras[1], 5)])
    assert not list((aviary.folder / "out").glob("*"))


@pytest.mark.parametrize(("origin", "handedness"), [("top", 1), ("bottom", 1), ("bottom", -1)])
def test_dlt_coefficients_are_read_from_either_edge_and_in_either_hand(aviary, origin, handedness):
    aviary.cameras = [replace(camera, distortions=np.zeros(5)) for camera in aviary.cameras[:3]]
    xyz, columns = aviary.rng.uniform(-500, 500, (20, 3)), []
    for camera in aviary.cameras:  # the linear fit that DLTdv makes to a calibration object
        u, v = camera.project(xyz).T
        v = 1024 - v if origin == "bottom" else v
        known = np.column_stack([xyz * [1, 1, handedness], np.ones(20)])
        rows = np.block(
            [[known, 0 * known, -u[:, None] * known[:, :3]], [0 * known, known, -v[:, None] * known[:, :3]]]
        )
        columns.append(np.linalg.lstsq(rows, np.append(u, v))[0])
    np.savetxt(path := aviary.folder / "dltCoefs.csv", np.transpose(columns), delimiter=",")
    inputs = aviary.tables(TIMES[:60])
    if origin == "bottom":
        with pytest.raises(alula.AlulaError, match="Give --image-height"):
            aviary.triangulate(inputs, path, max_offset_s=0)
    poses = aviary.triangulate(inputs, path, image_height=1024).load_poses()
    assert aviary.errors(replace(poses, xyz=poses.xyz * [1, 1, handedness])).mean() < 1.5


def test_a_run_with_every_video_is_read(aviary):
    for camera, table in zip(aviary.cameras, aviary.tables(TIMES[:20]), strict=True):
        lines = table.read_text().replace("clip.mp4", f"day1_{camera.name}.mp4").splitlines(keepends=True)
        with (aviary.folder / "all.csv").open("a") as file:
            file.writelines(lines[camera.name != "cam1" :])
    run = alula.lift_file(aviary.folder / "all.csv", aviary.folder / "run", method="paper")
    poses = aviary.triangulate([run.folder]).load_poses()
    assert len(poses) == 20 and np.median(poses.views) == 4


def test_tables_without_times_get_none_and_cannot_join_timed_ones(aviary):
    pixels = [aviary.film(camera, aviary.birds(TIMES[:30])) for camera in aviary.cameras]
    untimed = [aviary.table(f"cam{n + 1}", pixels[n], np.nan * TIMES) for n in (0, 1)]
    assert np.isnan(aviary.triangulate(untimed).load_poses().time).all()
    assert aviary.triangulate(untimed, fps=100).load_poses().time[-1] == pytest.approx(0.29)
    with pytest.raises(alula.AlulaError, match=r"cam1.csv: states no frame rate"):
        aviary.triangulate([*untimed, aviary.table("cam3", pixels[2], TIMES)])


def test_a_stale_analysis_goes_but_an_edited_table_is_never_replaced(aviary):
    inputs = aviary.tables(TIMES[:10])
    analysis = alula.analyze(aviary.triangulate(inputs, max_offset_s=0).path, plots=0)
    aviary.triangulate(inputs, max_offset_s=0).path.write_text("mine")
    assert not (analysis.folder / "tracks.csv").exists()
    with pytest.raises(alula.AlulaError, match="was changed"):
        aviary.triangulate(inputs)
    assert (aviary.folder / "out/world.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("names", "camera"),
    [
        (["topDLC_resnet50_side_study.csv", "top"], "top"),
        (["mouseSide.h5", "Desktop"], "side"),
        (["poses.csv", "CAM10"], "cam10"),
        (["trial-cam1.csv"], "cam1"),
        (["side_left.csv"], "side_left"),
        (["inside.csv", "Desktop"], None),
    ],
)
def test_an_input_finds_its_camera_by_a_whole_word(names, camera):
    cameras, inputs = ["top", "side", "side_left", "cam1", "cam10"], [CameraInput("it", names, None, None)]
    if camera:
        assert cameras[assign_cameras(inputs, cameras, in_order=False)[0]] == camera
    else:
        with pytest.raises(alula.AlulaError, match="it: put one of top"):
            assign_cameras(inputs, cameras, in_order=False)


def test_the_real_mouse_loses_its_side_camera_and_lies_where_anipose_puts_it(shared_data, tmp_path):
    cameras = pytest.importorskip("aniposelib.cameras")
    mouse = shared_data / "cameras/mouse"
    inputs = sorted(mouse.glob("*/*.analysis.h5"))
    arguments = ["triangulate", *inputs, "--cameras", mouse / "calibration.toml", "-o", tmp_path]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert [line.split()[0] for line in result.stdout.splitlines() if "px  left out" in line] == ["side"]
    group = cameras.CameraGroup.load(mouse / "calibration.toml").subset_cameras([0, 1, 3])
    pixels = np.stack([alula.load_labels(inputs[view]).seen_keypoints.reshape(-1, 2) for view in (0, 1, 3)])
    distances = np.linalg.norm(
        group.triangulate(pixels) - alula.load_world(tmp_path).load_poses().xyz.reshape(-1, 3), axis=1
    )
    assert np.nanmedian(distances) < 1
