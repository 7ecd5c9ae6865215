import discs
import numpy as np
import pytest

from alula.detection.search import Search
from alula.media.video import Frame
from alula.tracking.background import Background
from alula.tracking.identities import assign_identities
from alula.tracking.motion import MotionMap
from alula.tracking.settings import TrackingSettings
from alula.tracking.tracker import track as find_tracklets

FINDERS = pytest.mark.parametrize("finder", [False, True], ids=["key frames", "own finder and two keypoints"])


def track(
    script,
    tmp_path,
    finder=False,
    max_animals=None,
    size=(320, 180),
    edit=None,
    sureness=0.9,
    fps=30,
    region=None,
    **settings,
):
    """For each frame, the centre of each track; and the model, to count its calls."""
    model = discs.disc_model(tmp_path, discs.PAIR if finder else "bird", finder)
    model.estimator.sureness, settings = sureness, TrackingSettings(**settings)
    images = (discs.draw(frame, size) for frame in script)
    frames = (Frame(i, i / fps, edit(i, image) if edit else image) for i, image in enumerate(images))
    results = find_tracklets(
        frames, Search(model.estimator, model.detector(), region=region), settings, fps, Background(fps)
    )
    results = assign_identities(results, settings, fps, max_animals)
    return [dict(zip(each.poses.track.tolist(), each.poses.keypoints.mean(1), strict=True)) for each in results], model


def idf1(script, found):
    motmetrics = pytest.importorskip("motmetrics")
    tally = motmetrics.MOTAccumulator(auto_id=True)
    for truth, tracks in zip(script, found, strict=True):
        distances = [
            [np.hypot(*(centre - disc[:2])) / disc[2] for centre in tracks.values()] for disc in truth.values()
        ]
        tally.update(list(truth), list(tracks), np.where(np.less(distances, 1), distances, np.nan))
    return motmetrics.metrics.create().compute(tally, metrics=["idf1"])["idf1"].iloc[0]


def numbers(found):
    return {number for tracks in found for number in tracks}


@FINDERS
def test_five_erratic_animals_keep_their_identities(tmp_path, finder):
    rng = np.random.default_rng(0)
    rates, phases = rng.uniform(0.02, 0.07, (5, 2)), rng.uniform(0, 6, (5, 2))
    paths = [(240, 135) + np.sin(rates * t + phases) * (200, 100) + 5 * np.sin(0.6 * t + phases) for t in range(150)]
    script = [{number: (*place, 16) for number, place in enumerate(places)} for places in paths]
    found, _ = track(script, tmp_path, finder, size=(480, 270))
    assert idf1(script, found) > 0.95


@FINDERS
def test_a_small_fast_animal_whose_boxes_never_overlap_is_one_track(tmp_path, finder):
    script = [{0: (20 + 26 * t, 60 + 3 * t, 12)} for t in range(22)]
    found, _ = track(script, tmp_path, finder, size=(640, 180))
    assert numbers(found) == {0}
    assert sum(map(len, found)) >= 21


@FINDERS
def test_an_occlusion_keeps_the_identity_and_gets_no_poses(tmp_path, finder):
    script = [{} if 20 <= t < 32 else {0: (30 + 4 * t, 90, 16)} for t in range(60)]
    found, _ = track(script, tmp_path, finder)
    assert [list(tracks) for tracks in found] == [list(frame) for frame in script]


@FINDERS
def test_arrivals_and_departures_are_noticed_in_their_own_frame(tmp_path, finder):
    script = [({0: (60, 60, 18)} if t < 25 else {}) | ({3: (250, 120, 18)} if t >= 13 else {}) for t in range(45)]
    found, _ = track(script, tmp_path, finder)
    assert [len(tracks) for tracks in found] == [len(frame) for frame in script]
    assert numbers(found) == {0, 1}


def test_an_animal_that_arrives_while_the_camera_shakes_is_followed_back(tmp_path):
    rng = np.random.default_rng(0)
    ground = np.kron(rng.integers(40, 180, (60, 100, 1)), np.ones((4, 4, 3))).astype(np.uint8)
    jolts = rng.integers(0, 12, (70, 2))

    def on_shaking_ground(index, image):
        x, y = jolts[index]
        return np.where((image == 110).all(-1, keepdims=True), ground[y : y + 180, x : x + 320], image)

    script = [{0: (100 + t - x, 90 - y, 18)} if t >= 37 else {} for t, (x, y) in enumerate(jolts)]
    found, _ = track(script, tmp_path, edit=on_shaking_ground)
    assert [len(tracks) for tracks in found] == [len(frame) for frame in script]
    assert numbers(found) == {0}
    assert max(np.hypot(*(found[t][0] - script[t][0][:2])) for t in range(37, 70)) < 2


@pytest.mark.parametrize("fps", [10, 30, 240])
@pytest.mark.parametrize(("away_s", "settings", "tracks"), [(1, {}, 1), (2.5, {}, 2), (2.5, {"forget_after_s": 3}, 1)])
def test_an_animal_is_forgotten_after_the_same_time_at_any_rate(tmp_path, fps, away_s, settings, tracks):
    present = [{0: (60, 45, 18)}] * (fps // 2)
    script = present + [{}] * int(away_s * fps) + present
    found, _ = track(script, tmp_path, size=(120, 90), fps=fps, **settings)
    assert len(numbers(found)) == tracks and len(found[-1]) == 1


def test_animals_that_look_alike_keep_their_identities_through_a_crossing(tmp_path):
    script = [{0: (30 + 5 * t, 80, 16), 1: (290 - 5 * t, 100, 16)} for t in range(52)]

    def alike(index, image):
        image[(image == discs.COLOURS[1]).all(-1)] = discs.COLOURS[0]
        return image

    found, _ = track(script, tmp_path, edit=alike)
    assert numbers(found) == {0, 1}
    assert all(abs(found[-1][number][1] - found[0][number][1]) < 2 for number in (0, 1))


def test_the_detector_runs_on_few_frames(tmp_path):
    found, model = track([{0: (40 + 2 * t, 90, 20)} for t in range(120)], tmp_path)
    assert all(list(tracks) == [0] for tracks in found)
    assert len(model.detector().sides) <= 8
    assert model.estimator.calls <= 130


def test_leaves_in_the_wind_give_no_tracks_and_few_looks(tmp_path):
    def rustle(index, image):
        image[20:60, 20:60] = 40 + 150 * (index % 2)
        return image

    found, model = track([{}] * 200, tmp_path, edit=rustle)
    assert numbers(found) == set()
    assert len(model.detector().sides) <= 20


@FINDERS
def test_a_glimpse_of_one_frame_counts_only_if_it_is_clear(tmp_path, finder):
    script = [{0: (90, 90, 20)} if t == 5 else {} for t in range(12)]
    assert numbers(track(script, tmp_path, finder, sureness=0.55)[0]) == set()
    assert numbers(track(script, tmp_path, finder, sureness=0.9)[0]) == {0}


def test_max_animals_limits_the_numbers_and_keeps_one_through_a_long_absence(tmp_path):
    script = [{0: (50, 50, 18)} if t < 10 else {0: (270, 130, 18)} if t > 90 else {} for t in range(100)]
    assert numbers(track(script, tmp_path)[0]) == {0, 1}
    found, _ = track(script, tmp_path, max_animals=1)
    assert [list(tracks) for tracks in found] == [list(frame) for frame in script]


def test_max_animals_never_invents_animals_and_leaves_out_the_extra(tmp_path):
    script = [{0: (50, 50, 18), 2: (150, 90, 18), 4: (250, 130, 18)}] * 10
    assert all(len(tracks) == 2 for tracks in track(script, tmp_path, max_animals=2)[0])
    assert all(len(tracks) == 3 for tracks in track(script, tmp_path, max_animals=5)[0])


@FINDERS
def test_only_animals_in_the_region_are_tracked(tmp_path, finder):
    script = [{0: (50, 40, 16), 2: (200 - 3 * t, 120, 16)} for t in range(40)]
    found, _ = track(script, tmp_path, finder, region=(140, 0, 320, 180))
    assert numbers(found) == {0}
    assert np.abs(found[5][0] - (185, 120)).max() < 2
    assert not any(found[27:])


def test_a_region_does_not_change_the_scale_at_which_a_finder_sees(tmp_path):
    _, model = track([{0: (200, 120, 16)}] * 3, tmp_path, finder=True, region=(140, 60, 260, 180))
    assert set(model.detector().shapes) == {(180, 320)}


def follow(script, model, size=(320, 180)):
    frames = (Frame(index, index / 30, discs.draw(frame, size)) for index, frame in enumerate(script))
    results = find_tracklets(frames, Search(model.estimator, model.detector()), TrackingSettings(), 30)
    return [each.poses for each in results]


def test_an_animal_that_only_the_detector_sees_keeps_its_box_and_track(disc_model):
    disc_model.estimator.sureness = 0.05
    found = follow([{0: (40 + 3 * t, 90, 16)} for t in range(50)], disc_model)
    assert [poses.track.tolist() for poses in found] == [[0]] * 50
    np.testing.assert_allclose([poses.boxes[0, 0] for poses in found], 23.5 + 3 * np.arange(50), atol=2)


def test_an_animal_that_stops_and_fools_both_networks_stays_until_it_leaves(disc_model):
    def fool(calls):
        if calls == 15:
            disc_model.estimator.sureness = disc_model.detector().score = 0.05

    disc_model.estimator.on_call = fool
    script = [{0: (40 + 3 * min(t, 8), 90, 16)} if t < 100 else {} for t in range(110)]
    assert [len(poses) for poses in follow(script, disc_model)] == [len(frame) for frame in script]


def test_without_an_extent_a_box_does_not_shrink_onto_the_keypoints(disc_model):
    disc_model.estimator.gives_extent = False
    disc_model.estimator._template *= 0.3
    found = follow([{0: (60 + 2 * t, 90, 30)} for t in range(80)], disc_model)
    boxes = np.concatenate([poses.boxes for poses in found])
    np.testing.assert_allclose(boxes, [[29.5 + 2 * t, 59.5, 90.5 + 2 * t, 120.5] for t in range(80)], atol=2)


def test_the_box_follows_an_animal_that_grows(disc_model):
    found = follow([{0: (160, 90, 14 + 2 * t)} for t in range(25)], disc_model)
    np.testing.assert_allclose([np.ptp(poses.boxes[0, ::2]) for poses in found], 29 + 4 * np.arange(25), atol=2)


def test_weak_detections_carry_a_track_briefly_and_are_taken_back_if_nothing_bears_them_out(disc_model):
    def script(weak):
        for t in range(90):
            disc_model.estimator.sureness, disc_model.detector().score = (0.05, 0.5) if t in weak else (0.9, 0.95)
            yield {0: (40 + 3 * t, 90, 16)}

    assert [poses.track.tolist() for poses in follow(script(range(20, 40)), disc_model)] == [[0]] * 90
    assert [len(poses) for poses in follow(script(range(20, 90)), disc_model)] == [1] * 20 + [0] * 70


def test_resting_animals_keep_their_own_boxes_when_the_pose_network_takes_them_for_one(disc_model):
    locate = disc_model.estimator.locate

    def as_one(image, boxes):
        found = locate(image, boxes)
        if disc_model.estimator.calls > 3:
            found.extent[:], found.keypoints[:] = [84, 60, 186, 120], [135, 90]
        return found

    disc_model.estimator.locate = as_one
    found = follow([{0: (100, 90, 16), 2: (134, 90, 16), 4: (168, 90, 16)}] * 25, disc_model)
    assert all(sorted(poses.track) == [0, 1, 2] for poses in found)
    np.testing.assert_allclose(sorted(found[-1].boxes[:, 0]), [83.5, 117.5, 151.5], atol=1)
    assert not found[-1].confidence.any()


@pytest.mark.parametrize(("ground", "noticed"), [(40, True), (160, False)])
def test_a_faint_change_counts_as_movement_only_in_the_dark(ground, noticed):
    image = np.full((90, 160, 3), ground, np.uint8)
    motion = MotionMap(image, np.array([0, 0, 160, 90]), 30)
    motion.remember_scene()
    image[30:50, 60:90] -= 9
    motion.update(image)
    assert motion.scene_changed() == (motion.largest_change([]) is not None) == noticed
