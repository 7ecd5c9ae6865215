import json
import os

import av
import discs
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from alula.cli import app
from alula.core.errors import AlulaError
from alula.formats import load_labels
from alula.formats.run import load_run
from alula.media.images import read_image, write_image
from alula.media.video import read_frames
from alula.pipeline.options import Options
from alula.pipeline.predict import predict_files

pytestmark = pytest.mark.usefixtures("disc_model")
ONE = {0: (100, 90, 40)}
QUICK = {"render": False, "lift": False}


def photo(path, scene=ONE):
    write_image(path, discs.draw(scene))
    return path


def test_a_tree_of_files_gives_one_table_overlays_and_a_report(tmp_path):
    for name in ("a/bird.PNG", "b/bird.PNG", "鳥 é/=1+1.png", "=cmd.png"):
        photo(tmp_path / "in" / name)
    photo(tmp_path / "in/empty.png", {})
    discs.write_clip(tmp_path / "in/a/clip.MP4", [ONE] * 6)
    (tmp_path / "in/notes.txt").write_text("not media")
    (tmp_path / "in/._bird.jpg").write_text("a Mac's shadow file")
    run = predict_files(tmp_path / "in", tmp_path / "out")

    names = ["=cmd.png", "a/bird.PNG", "a/clip.MP4", "b/bird.PNG", "empty.png", "鳥 é/=1+1.png"]
    assert [source.name for source in run.sources] == names
    table = pd.read_csv(tmp_path / "out/poses.csv")
    assert ",".join(table) == "source,frame,time,track,keypoint,x,y,confidence,state,x3d,y3d,z3d"
    assert len(table) == 10 * 25 and table["z3d"].notna().all() and set(table["state"]) == {"seen"}
    assert table["source"][0] == "'=cmd.png" and run.poses["source"][0] == "=cmd.png"
    assert table["time"].notna().tolist() == (table["source"] == "a/clip.MP4").tolist()
    assert run.frames.query("source == 'empty.png'")[["track", "x1"]].isna().values.tolist() == [[True, True]]
    assert all((run.folder / source.overlay).is_file() for source in run.sources)
    assert (np.abs(read_image(run.folder / run.sources[0].overlay).astype(int) - discs.draw(ONE)) > 100).sum() > 500
    assert (run.folder / "report.html").is_file() and run.complete


def test_broken_files_are_named_and_the_exit_status_tells(tmp_path):
    whole = discs.write_clip(tmp_path / "whole.mp4", [{0: (50 + 3 * t, 90, 30)} for t in range(60)]).read_bytes()
    photo(tmp_path / "in/z.png")
    (tmp_path / "in/cut.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    for name in ("bad.jpg", "bad.mov", "phone.heic", "z.nef"):
        (tmp_path / "in" / name).write_bytes(b"nothing")
    command = ["predict", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--no-3d"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 3
    assert all(name in result.stderr for name in ("bad.jpg", "bad.mov", "phone.heic", "cut.mp4"))
    read = pd.read_csv(tmp_path / "out/frames.csv").groupby("source").size()
    assert list(read.index) == ["cut.mp4", "z.png"] and 10 < read["cut.mp4"] < 60
    assert len(list(read_frames(tmp_path / "out/overlays/cut.mp4"))) == read["cut.mp4"]

    photo(tmp_path / "in/bad.jpg")
    result = CliRunner().invoke(app, command)
    assert "bad.jpg" not in result.stderr and "bad.jpg" in set(pd.read_csv(tmp_path / "out/poses.csv")["source"])


def test_rows_and_overlay_keep_a_variable_rate(tmp_path):
    times = [0, 0.02, 0.1, 0.13, 0.5, 0.52, 1.0]
    run = predict_files(discs.write_clip(tmp_path / "a.mp4", [ONE] * 7, times), tmp_path / "out")
    assert np.allclose(run.frames["time"], times) and np.allclose(run.poses["time"].unique(), times)
    assert np.allclose([frame.time for frame in read_frames(run.folder / run.sources[0].overlay)], times)


def test_slow_motion_gets_true_time_and_its_rate_is_printed(tmp_path, caplog):
    clip = discs.write_clip(tmp_path / "a.mp4", [ONE] * 30)
    with caplog.at_level("INFO", "alula"):
        run = predict_files(clip, tmp_path / "out", Options(capture_fps=240, start=0.2, end=0.5, lift=False))
    assert run.frames["frame"].tolist() == list(range(6, 15))
    assert np.allclose(run.frames["time"], np.arange(6, 15) / 240, atol=1e-6)
    assert "at 240 a second" in caplog.text
    overlay = [frame.time for frame in read_frames(run.folder / run.sources[0].overlay)]
    assert np.allclose(overlay, np.arange(9) / 30, atol=1e-4)


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_outputs_are_never_read_as_inputs(tmp_path, out):
    photo(tmp_path / "in/a.jpg")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    for folder in (out, out, "elsewhere"):
        run = predict_files([tmp_path / "in", tmp_path / "in/a.jpg"], tmp_path / folder, Options(lift=False))
        assert [source.name for source in run.sources] == ["a.jpg"]


def test_similar_names_get_overlays_of_their_own(tmp_path):
    names = ["a.jpg", "a.png", "a.png.jpg", os.fsdecode(b"caf\xe9.jpg")]
    run = predict_files([photo(tmp_path / name) for name in names], tmp_path / "out", Options(lift=False))
    assert len(list((run.folder / "overlays").iterdir())) == 4 and not run.failed


def coco(path, images, boxes):
    annotations = [
        {"id": i, "image_id": image, "category_id": 1, "bbox": box, "keypoints": [0, 0, 0]}
        for i, (image, box) in enumerate(boxes)
    ]
    categories = [{"id": 1, "name": "disc", "keypoints": ["middle"]}]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def test_given_boxes_replace_the_detector(tmp_path, disc_model):
    files = [photo(tmp_path / name) for name in ("a.png", "turned.png", "unlisted.png")]
    images = [{"id": 0, "file_name": "moved/a.png"}, {"id": 1, "file_name": "turned.png", "width": 180, "height": 320}]
    labels = coco(tmp_path / "boxes.json", images, [(0, [60, 50, 80, 80]), (1, [0, 0, 9, 9])])
    run = predict_files(files, tmp_path / "out", Options(boxes=labels, **QUICK))
    assert np.allclose(run.frames.iloc[0, 4:].tolist(), load_labels(labels).boxes[0])
    assert set(run.poses["source"]) == {"a.png"} and disc_model.detector().sides == []
    assert [source.name for source in run.failed] == ["turned.png"] and "rotation" in run.failed[0].error
    with pytest.raises(AlulaError, match="names none"):
        predict_files(files[2], tmp_path / "other", Options(boxes=labels))


def test_a_run_serves_as_boxes_and_keeps_its_tracks(tmp_path):
    clip = discs.write_clip(tmp_path / "a.mp4", [{0: (50 + t, 50, 25), 2: (200, 120, 25)} for t in range(8)])
    first = predict_files(clip, tmp_path / "one", Options(**QUICK))
    second = predict_files(clip, tmp_path / "two", Options(boxes=first.folder / "poses.csv", **QUICK))
    assert len(first.frames) == 16 and first.frames.equals(second.frames)


def test_whole_image_needs_no_detector(tmp_path, disc_model):
    disc_model.detector = None
    files = [photo(tmp_path / "a.png"), discs.write_clip(tmp_path / "a.mp4", [ONE] * 3)]
    run = predict_files(files, tmp_path / "out", Options(whole_image=True, **QUICK))
    assert run.frames.iloc[:, 3:].values.tolist() == [[0, -0.5, -0.5, 319.5, 179.5]] * 4
    assert run.poses["z3d"].isna().all() and not (run.folder / "overlays").exists()


def test_parquet_holds_the_same_tables(tmp_path):
    run = predict_files(photo(tmp_path / "=a.png"), tmp_path / "out", Options(**QUICK), parquet=True)
    pd.testing.assert_frame_equal(pd.read_parquet(run.folder / "poses.parquet"), run.poses, check_dtype=False)
    assert pd.read_parquet(run.folder / "frames.parquet")["source"].tolist() == ["=a.png"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--start 3 --end 2", "--end"),
        ("--region 10 10 5 50", "--region"),
        ("--capture-fps 0", "capture_fps"),
        ("--max-animals 0", "max_animals"),
        ("--set forget=3", "tracking.NAME"),
        ("--set tracking.forget_after_s=soon", "forget_after_s"),
        ("--method magic", "anatomical"),
        ("--whole-image --boxes a.json", "not both"),
        ("missing.jpg", "no such file"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, flags, message):
    command = ["predict", str(photo(tmp_path / "a.png")), "-o", str(tmp_path / "out"), *flags.split()]
    with pytest.raises(AlulaError, match=message):
        CliRunner().invoke(app, command, catch_exceptions=False)
    assert not (tmp_path / "out").exists()


def test_bad_options_in_python_raise_alulas_error(tmp_path):
    for bad in ({"max_animals": 0}, {"modle": "bird"}, {"tracking": {"forget_after": 3}}, {"fps": float("nan")}):
        with pytest.raises(AlulaError, match=next(iter(bad))):
            Options(**bad)
    with pytest.raises(AlulaError, match=r"alula\.Options"):
        predict_files(photo(tmp_path / "a.png"), tmp_path / "out", {"smooth": True})


def test_a_setting_given_on_the_command_line_is_saved_with_the_run(tmp_path):
    flags = ["--set", "tracking.forget_after_s=7", "--set", "detection.min_score=0.99"]
    CliRunner().invoke(app, ["predict", str(photo(tmp_path / "a.png")), "-o", str(tmp_path / "out"), *flags])
    settings = load_run(tmp_path / "out").settings
    assert settings["tracking"]["forget_after_s"] == 7 and settings["detection"]["min_score"] == 0.99


def test_other_files_are_counted_and_named_and_system_folders_are_skipped(tmp_path, caplog):
    for name in ("a.png", "$RECYCLE.BIN/old.png", "day/@eaDir/a.png/thumb.png", "._a.png"):
        photo(tmp_path / "in" / name)
    for name in ("notes.txt", "day/clip.r3d", "a.nef", "Thumbs.db"):
        (tmp_path / "in" / name).write_text("other")
    run = predict_files(tmp_path / "in", tmp_path / "out", Options(**QUICK))
    assert [source.name for source in run.sources] == ["a.png"] and not run.failed
    assert "3 other files: a.nef, day/clip.r3d, notes.txt" in caplog.text


def test_fps_makes_a_folder_of_numbered_frames_one_video(tmp_path):
    for number in (8, 9, 10, 12):
        photo(tmp_path / f"in/flight/frame{number}.png", {0: (60 + 4 * number, 90, 30)})
    photo(tmp_path / "in/flight/ruler.png", {})
    run = predict_files(tmp_path / "in", tmp_path / "out", Options(fps=50, lift=False))
    assert [(source.name, source.kind) for source in run.sources] == [
        ("flight", "video"),
        ("flight/ruler.png", "photo"),
    ]
    assert run.frames[["time", "track"]][:4].values.tolist() == [[0, 0], [0.02, 0], [0.04, 0], [0.08, 0]]
    assert len(list(read_frames(run.folder / run.sources[0].overlay))) == 4
    photo(tmp_path / "in/flight/frame13.png", {0: (112, 90, 30)})
    assert predict_files(tmp_path / "in", tmp_path / "out", Options(fps=50, lift=False)).source("flight").frames == 5
    alone = predict_files(tmp_path / "in/flight", tmp_path / "alone", Options(fps=1 / 86400, lift=False))
    assert alone.frames["time"][1] == 86400 and alone.sources[0].name == "flight"
    assert np.allclose([frame.time for frame in read_frames(alone.folder / alone.sources[0].overlay)][:2], [0, 0.04])


def test_a_stack_without_a_rate_has_no_times_and_the_message_names_fps(tmp_path, caplog):
    pages = [Image.fromarray(discs.draw({0: (60 + 4 * t, 90, 30)})) for t in range(6)]
    pages[0].save(tmp_path / "stack.tif", save_all=True, append_images=pages[1:])
    run = predict_files(tmp_path / "stack.tif", tmp_path / "out", Options(smooth=True))
    assert run.frames["frame"].tolist() == list(range(6)) and run.poses["z3d"].notna().all()
    assert run.poses["time"].isna().all() and "--fps" in caplog.text
    assert [image.frame for image in load_labels(run.folder).images] == list(range(6))
    assert predict_files(tmp_path / "stack.tif", tmp_path / "timed", Options(fps=10)).frames["time"].max() == 0.5


def test_the_capture_rate_that_a_phone_notes_is_used(tmp_path):
    with (
        av.open(discs.write_clip(tmp_path / "plain.mp4", [ONE] * 5)) as plain,
        av.open(tmp_path / "slow.mp4", "w", options={"movflags": "use_metadata_tags"}) as slow,
    ):
        slow.metadata["com.android.capture.fps"] = "120.000000"
        stream = slow.add_stream_from_template(plain.streams.video[0])
        for packet in (packet for packet in plain.demux() if packet.size):
            packet.stream = stream
            slow.mux(packet)
    run = predict_files(tmp_path / "slow.mp4", tmp_path / "out", Options(**QUICK))
    assert np.allclose(run.frames["time"], np.arange(5) / 120, atol=1e-5)


@pytest.mark.parametrize("still_there", [True, False])
def test_boxes_are_not_applied_to_a_namesake_in_another_folder(tmp_path, still_there):
    other = photo(tmp_path / "2024/IMG_0001.JPG", {0: (220, 90, 40)})
    if still_there:
        photo(tmp_path / "2023/IMG_0001.JPG")
    labels = coco(tmp_path / "boxes.json", [{"id": 0, "file_name": "2023/IMG_0001.JPG"}], [(0, [60, 50, 80, 80])])
    with pytest.raises(AlulaError, match="names none"):
        predict_files(other, tmp_path / "out", Options(boxes=labels))


def test_boxes_from_another_computer_find_their_files_by_their_folders(tmp_path):
    files = [photo(tmp_path / f"in/{year}/IMG.JPG") for year in (2023, 2024)]
    images = [{"id": year, "file_name": f"D:/photos/{year}/IMG.JPG"} for year in (2024, 2023)]
    labels = coco(tmp_path / "boxes.json", images, [(2023, [23, 50, 80, 80]), (2024, [24, 50, 80, 80])])
    assert predict_files(files, tmp_path / "out", Options(boxes=labels, **QUICK)).frames["x1"].tolist() == [23, 24]


def test_boxes_keep_their_identities_on_photos(tmp_path):
    photo(tmp_path / "a.png", {0: (60, 90, 30), 2: (220, 90, 30)})
    labels = coco(
        tmp_path / "boxes.json", [{"id": 0, "file_name": "a.png"}], [(0, [30, 60, 60, 60]), (0, [190, 60, 60, 60])]
    )
    content = json.loads(labels.read_text())
    for animal, track in zip(content["annotations"], (7, 3), strict=True):
        animal["track_id"] = track
    labels.write_text(json.dumps(content))
    run = predict_files(tmp_path / "a.png", tmp_path / "out", Options(boxes=labels, **QUICK))
    assert run.frames[["track", "x1"]].values.tolist() == [[3, 190], [7, 30]] and run.sources[0].tracks == 2


def test_a_log_file_hears_of_a_video_while_it_is_being_read(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("alula.core.progress.LOG_EVERY_S", 0)
    clip = discs.write_clip(tmp_path / "a.mp4", [ONE] * 30)
    with caplog.at_level("INFO", "alula"):
        predict_files(clip, tmp_path / "out", Options(start=0.5, **QUICK), progress=True)
    assert "a.mp4: 7 of 15 frames" in caplog.text and "All files: 100%" in caplog.text
