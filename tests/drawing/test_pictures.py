import numpy as np
import pytest

from alula.core.labels import ImageRef
from alula.core.poses import PlacedBy, Poses, Visibility
from alula.core.skeleton import Skeleton
from alula.drawing.colours import CORRECTED, INK, LEFT, RIGHT
from alula.drawing.overlay import draw_poses
from alula.drawing.plots import plot_curves
from alula.drawing.sheets import worst_cases
from alula.drawing.views import draw_3d
from alula.formats.assemble import assemble
from alula.media.images import read_image, write_image

EYES = Skeleton(names=["left_eye", "right_eye", "tail"], edges=[("left_eye", "tail")])


def centre_of(mask):
    return np.argwhere(mask).mean(0)[::-1]


def test_seen_points_are_drawn_by_side_and_the_rest_not_at_all():
    image = np.zeros((300, 400, 3), np.uint8)
    points = np.array([[[50, 60], [120, 60], [300, 250]]], float)
    drawn = draw_poses(image, Poses(points, np.array([[0.9, 0.9, 0.1]]), np.array([[0.0, 0, 400, 300]]), EYES))
    assert centre_of((drawn == LEFT).all(-1)) == pytest.approx([50, 60], abs=0.3)
    assert centre_of((drawn == RIGHT).all(-1)) == pytest.approx([120, 60], abs=0.3)
    assert not drawn[75:].any() and not image.any()


def test_missing_and_far_away_values_are_harmless():
    points = np.array([[[np.nan, np.nan], [1e12, -1e12], [5, 5]], [[np.nan, np.nan]] * 3])
    poses = Poses(points, np.ones((2, 3)), np.full((2, 4), np.nan), EYES)
    assert draw_poses(np.zeros((40, 40, 3), np.uint8), poses, [7, 8]).any()


@pytest.mark.parametrize(("azimuth", "elevation", "axis", "sign"), [(90, 0, 0, 1), (-90, 0, 0, -1), (0, 90, 1, -1)])
def test_a_far_point_is_at_the_top_from_above_and_at_the_right_from_the_right(azimuth, elevation, axis, sign):
    picture = draw_3d(np.array([[0, 0, 9], [0, 0, -9], [np.nan] * 3]), EYES, azimuth, elevation)
    far, near = (centre_of((picture == colour).all(-1)) for colour in (LEFT, RIGHT))
    assert (far - near)[axis] * sign > 200
    assert (draw_3d(np.full((3, 3), np.nan), EYES) == INK).all()


def test_the_worst_case_comes_first(tmp_path):
    images = [ImageRef(tmp_path / f"{shade}.png") for shade in (60, 120, 180)]
    for image in images:
        write_image(image.path, np.full((200, 200, 3), int(image.path.stem), np.uint8))
    labels = assemble(EYES, images, range(3), np.full((3, 3, 2), 100), boxes=[[50, 50, 150, 150]] * 3)
    worst_cases(labels, labels.keypoints + np.reshape([1, 20, 5], (3, 1, 1)), tmp_path / "sheet.png")
    assert read_image(tmp_path / "sheet.png")[20, 20::292, 0].tolist() == [120, 180, 60]


def test_curves_get_a_panel_for_each_kind_of_measure(tmp_path):
    history = [{"step": 1, "loss": 2.0}, {"step": 2, "loss": 1.0, "pck@0.05": 0.3, "pck@0.1": 0.5}]
    plot_curves(history, tmp_path / "two.png")
    plot_curves(history[:1], tmp_path / "one.png")
    assert read_image(tmp_path / "two.png").shape[1] == 2 * read_image(tmp_path / "one.png").shape[1]


def overlay(confidence=0.9, tracks=None, **columns):
    points = np.array([[[50, 60], [120, 60], [300, 250]]], float)
    poses = Poses(points, np.full((1, 3), confidence), np.array([[20.0, 40, 380, 280]]), EYES, **columns)
    return draw_poses(np.zeros((300, 400, 3), np.uint8), poses, tracks)


def test_labels_look_like_predictions_and_a_persons_corrections_do_not():
    assert np.array_equal(overlay(np.nan), overlay(0.9)) and not (overlay(0.9) == CORRECTED).all(-1).any()
    corrected = overlay(1, placed_by=np.array([[PlacedBy.MODEL, PlacedBy.PERSON, PlacedBy.MODEL]]))
    assert centre_of((corrected == CORRECTED).all(-1)) == pytest.approx([120, 60], abs=0.6)
    assert (corrected[60, 120] == RIGHT).all()


def test_filled_points_and_those_that_a_person_called_hidden_are_not_drawn():
    assert not overlay(0, placed_by=np.full((1, 3), PlacedBy.INTERPOLATION)).any()
    assert not overlay(
        1, placed_by=np.full((1, 3), PlacedBy.PERSON), visibility=np.full((1, 3), Visibility.OCCLUDED)
    ).any()


def test_a_track_is_tagged_with_its_name_unless_the_font_lacks_its_letters():
    def tagged(name):
        return overlay(tracks=[7], track_name=np.array([name], object)).tobytes()

    names = ["", "Muller", "Müller", "Möller", "Ольга", "Игорь", "Red left", "x" * 100_000]
    assert len({tagged(name) for name in names}) == len(names)
    assert tagged("鷺") == tagged("two\nlines") == tagged(" ") == tagged("")
