import numpy as np
import pytest

from alula import AlulaError, PlacedBy, Poses, Skeleton, State, Visibility, load_skeleton

MOUSE = Skeleton(names=["snout", "tail"])


@pytest.fixture
def poses():
    """Track 0 of a.mp4 is in frames 1, 2 and 4, and its track 3, Ada, in frame 2. x is ten times the row."""
    return Poses(
        np.arange(5.0)[:, None, None] * [10, 0] + [[0, 1], [0, 2]],
        np.tile([0.9, 0.1], (5, 1)),
        np.full((5, 4), np.nan),
        MOUSE,
        source=np.array(["a.mp4"] * 4 + ["b.mp4"], object),
        frame=np.array([1, 2, 2, 4, 2]),
        time=np.array([0.1, 0.2, 0.2, 0.4, 0.2]),
        track=np.array([0, 0, 3, 0, 0]),
        track_name=np.array(["", "", "Ada", "", ""], object),
    )


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ({"track": 0}, [0, 1, 3, 4]),
        ({"track": "Ada"}, [2]),
        ({"source": "a.mp4", "frame": 2}, [1, 2]),
        ({"frame": range(2, 9), "track": [0, "Bo"]}, [1, 3, 4]),
        ({"source": "c.mp4"}, []),
    ],
)
def test_selection(poses, conditions, rows):
    assert (poses.select(**conditions).keypoints[:, 0, 0] / 10).tolist() == rows


def test_a_trajectory_has_a_row_for_each_frame(poses):
    np.testing.assert_array_equal(poses.trajectory(0, "a.mp4")[:, 0, 0], [np.nan, 0, 10, np.nan, 30])
    assert poses.trajectory("Ada", "a.mp4").shape == (5, 2, 2)
    with pytest.raises(AlulaError, match=r"a\.mp4, b\.mp4"):
        poses.trajectory(0)


def test_the_state_follows_from_sight_confidence_and_who_placed_a_point(poses):
    poses.placed_by[1], poses.placed_by[2] = PlacedBy.PERSON, PlacedBy.INTERPOLATION
    poses.visibility[3], poses.visibility[4] = Visibility.OCCLUDED, Visibility.UNLABELLED
    seen, inferred = State.SEEN, State.INFERRED
    assert poses.state.tolist() == [
        [seen, inferred],
        [seen, seen],
        [State.FILLED] * 2,
        [inferred] * 2,
        [State.NONE] * 2,
    ]


def test_renaming_moves_every_column_of_a_keypoint(poses):
    poses.xyz[:, 1], poses.placed_by[:, 1] = 7, PlacedBy.PERSON
    other = poses.renamed(Skeleton(names=["Tail", "paw", "snout"]))
    assert other.keypoints[0, 0, 1] == 2 and other.xyz[0, 0, 2] == 7 and other.placed_by[0, 0] == PlacedBy.PERSON
    assert np.isnan(other.xyz[:, 1]).all() and (other.state[:, 1] == State.NONE).all()


def test_pandas_gets_a_row_for_each_keypoint(poses):
    row = poses.to_pandas().query("track_name == 'Ada' and keypoint == 'tail'")
    assert row[["frame", "track", "x", "y", "state", "placed_by"]].values.tolist() == [
        [2, 3, 20, 2, "inferred", "model"]
    ]


def test_the_dataset_equals_the_one_that_movement_builds(poses):
    load_poses = pytest.importorskip("movement.io.load_poses")
    tracks = np.stack([poses.trajectory(track, "a.mp4")[1:] for track in (0, 3)], -1).swapaxes(1, 2)
    confidence = np.where(np.isnan(tracks[:, 0]), np.nan, [[0.9], [0.1]])
    theirs = load_poses.from_numpy(tracks, confidence, ["track_0", "Ada"], MOUSE.names, fps=10)
    ours = poses.to_xarray("a.mp4")
    assert ours.assign_coords(time=theirs.time).equals(theirs)
    assert (
        np.allclose(ours.time, [0.1, 0.2, 0.3, 0.4]) and ours.fps == pytest.approx(10) and ours.time_unit == "seconds"
    )


def test_roles_are_guessed_from_names_unless_the_skeleton_states_them():
    bird = load_skeleton("bird")
    assert [bird.names[index] for index in bird.role("front")] == ["bill_tip", "beak"]
    assert bird.wing_mask.sum() == 4 and len(bird.role("eyes")) == 2 and not len(bird.role("ears"))
    moth = Skeleton(names=["Kopf", "Flügel", "wing_of_the_cage"], roles={"wings": ["Flügel"], "front": ["Kopf"]})
    assert moth.wing_mask.tolist() == [False, True, False] and moth.role("front").tolist() == [0]
