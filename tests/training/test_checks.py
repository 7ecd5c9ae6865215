from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from typer.testing import CliRunner

from alula.cli import app
from alula.core.labels import ImageRef
from alula.core.poses import PlacedBy
from alula.core.skeleton import Skeleton
from alula.formats import load_labels, save_labels
from alula.formats.assemble import assemble
from alula.media.encoding import VideoWriter
from alula.media.images import read_image, write_image
from alula.training.checks import check_labels


@pytest.fixture
def mice(tmp_path):
    """Forty mice from above, each turned its own way."""
    rng = np.random.default_rng(0)
    shape = np.array([20, 12 - 5j, 12 + 5j, -20]) + rng.normal(size=(40, 4, 2)) @ [1, 1j]
    points = shape * np.exp(1j * rng.uniform(0, 7, (40, 1))) + 40 + 30j
    images = [ImageRef(tmp_path / f"{number}.png", width=80, height=60) for number in range(40)]
    for image in images:
        write_image(image.path, np.zeros((60, 80, 3), np.uint8))
    skeleton = Skeleton(names=["snout", "leftear", "rightear", "tail"])
    return assemble(skeleton, images, range(40), np.dstack([points.real, points.imag]))


def found(labels):
    return {problem.kind: (problem.fatal, problem.rows) for problem in check_labels(labels)}


def test_good_labels_have_no_problem(mice):
    assert check_labels(mice) == []


def test_faulty_files_are_fatal(mice):
    mice.images[1].path.unlink()
    mice.images[2].path.write_text("not a picture")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (80, 60)).save(mice.images[3].path, exif=exif)
    problems = found(mice)
    assert [problems[kind] for kind in ("missing", "unreadable", "size")] == [(True, (1,)), (True, (2,)), (True, (3,))]
    assert "without its rotation" in check_labels(mice)[2].message


def test_a_frame_past_the_end_is_fatal(mice, tmp_path):
    with VideoWriter(tmp_path / "v.mp4") as writer:
        writer.write(np.zeros((60, 80, 3), np.uint8), 0)
    mice.images[5] = ImageRef(tmp_path / "v.mp4", frame=3)
    assert found(mice) == {"unreadable": (True, (5,))}


def test_doubtful_points_are_warnings(mice):
    mice.keypoints[[4, 9], 1:3] = mice.keypoints[[4, 9], 2:0:-1]
    mice.keypoints[20] += 70
    mice.keypoints[31], mice.image_index[31] = mice.keypoints[30], 30
    assert found(mice) == {"outside": (False, (20,)), "swap": (False, (4, 9)), "duplicate": (False, (31,))}


def test_animals_seen_from_both_sides_are_not_swaps(mice):
    mice.keypoints[::3, 1:3] = mice.keypoints[::3, 2:0:-1]
    assert found(mice) == {}


def test_no_keypoint_at_all_is_fatal(mice):
    assert found(replace(mice, keypoints=mice.keypoints * np.nan)) == {"empty": (True, ())}


def test_a_models_guesses_are_counted_and_not_judged(mice):
    mice.confidence[:], mice.placed_by[:] = 0.9, PlacedBy.MODEL
    mice.confidence[20], mice.keypoints[20] = 0.01, 500
    [problem] = check_labels(mice)
    assert problem.message.endswith("no labels (4)") and not problem.fatal


def test_the_one_swap_in_deeplabcuts_example_is_found(shared_data):
    assert found(load_labels(shared_data / "formats" / "dlc_openfield")) == {"swap": (False, (102,))}


def test_the_command_previews_what_it_can(mice, tmp_path):
    path = save_labels(mice, tmp_path / "labels.json")
    mice.images[0].path.unlink()
    result = CliRunner().invoke(app, ["check", str(path), "-o", str(tmp_path / "sheet.png")])
    assert result.exit_code == 1
    assert "0.png" in result.output
    assert read_image(tmp_path / "sheet.png").max() > 200
