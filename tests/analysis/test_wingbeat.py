import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import curve_fit
from scipy.signal import lombscargle

from alula import AlulaError, load_skeleton
from alula.analysis.rhythm import Swings
from alula.analysis.wingbeat import BACKWARDS, MAY_BE_ALIASED, judged_spans, wingbeats
from alula.synthetic.scene import view

BIRD = load_skeleton("bird")
TIMES = np.arange(120) / 30


def film(xyz, noise=1.5, seed=0):
    return np.random.default_rng(seed).normal(xyz[..., :2], noise)


def only(bouts):
    assert len(bouts) == 1
    return bouts[0]


@pytest.mark.parametrize("skeleton", ["bird", "cub", "animal-kingdom"])
@pytest.mark.parametrize(("frequency", "fps"), [(1.3, 30), (4.2, 30), (10.7, 30), (3.1, 240), (52.0, 500)])
def test_a_travelling_bird_is_within_two_percent(gull, skeleton, frequency, fps):
    times = np.arange(max(90, round(4 * fps / frequency))) / fps
    points = film(gull(frequency * times, skeleton), 1) + times[:, None, None] * [400, -60]
    bout = only(wingbeats(times, points, skeleton))
    assert bout.frequency == pytest.approx(frequency, rel=0.02)
    assert abs(bout.frequency - frequency) < bout.uncertainty < 0.05 * frequency
    assert bout.frame_rate == pytest.approx(fps)


@pytest.mark.parametrize("kept", [["left_wingtip"], ["left_wing", "right_wing", "back"]])
def test_a_few_keypoints_suffice(gull, kept):
    confidence = np.tile(np.isin(BIRD.names, kept), (120, 1)).astype(float)
    bout = only(wingbeats(TIMES, film(gull(4 * TIMES)), BIRD, confidence))
    assert bout.frequency == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("frequency", [3.0, 6.0, 11.2])
def test_the_overtone_seen_from_above_is_not_taken_for_the_beat(gull, frequency):
    points = film(gull(frequency * TIMES, turn=view(0.3, np.pi / 2)), 0.5)
    assert only(wingbeats(TIMES, points, BIRD)).frequency == pytest.approx(frequency, rel=0.02)


def test_uneven_times_swaps_and_outliers(gull):
    rng = np.random.default_rng(1)
    times = np.cumsum(rng.uniform(0.005, 0.045, 200))
    points = film(gull(5 * times))
    points = np.where(rng.random((200, 1, 1)) < 0.3, points[:, BIRD.flip_order], points)
    points += (rng.random((200, 25, 1)) < 0.03) * rng.normal(0, 60, points.shape)
    points[rng.random((200, 25)) < 0.2] = np.nan
    assert only(wingbeats(times, points, BIRD)).frequency == pytest.approx(5, rel=0.02)


def test_glides_part_the_bouts(gull):
    times = np.arange(540) / 60
    phases = 0.25 + 4 * times.clip(1, 3) + 6 * times.clip(5, 8)
    bouts = wingbeats(times, film(gull(phases)), BIRD)
    assert [bout.frequency for bout in bouts] == pytest.approx([4, 6], rel=0.02)
    assert [edge for bout in bouts for edge in (bout.start, bout.end)] == pytest.approx([1, 3, 5, 8], abs=0.15)


@pytest.mark.parametrize(("frequency", "fps"), [(1.0, 30), (3.3, 60)])
def test_two_plain_beats_are_a_bout(gull, frequency, fps):
    times = np.arange(6 * fps) / fps
    bout = only(wingbeats(times, film(gull(0.25 + (frequency * (times - 1)).clip(0, 2))), BIRD))
    assert bout.frequency == pytest.approx(frequency, rel=0.1)
    assert bout.beats == pytest.approx(2, abs=0.35)


def test_a_bout_spans_neither_a_glide_nor_a_long_gap(gull):
    times = np.arange(400) / 60
    phases = 0.25 + 3.5 * (times.clip(0, 2) + times.clip(2.6, 6.7) - 2.6)
    points = film(gull(phases))
    points[250:289] = np.nan
    bouts = wingbeats(times, points, BIRD)
    edges = [edge for bout in bouts for edge in (bout.start, bout.end)]
    assert edges == pytest.approx([0, 2, 2.6, 4.15, 4.82, 6.65], abs=0.08)
    assert bouts[0].beats == pytest.approx(7, abs=0.25)


def test_beats_in_a_short_gap_are_not_counted(gull):
    points = film(gull(3 * TIMES))
    points[40:49] = points[80:89] = np.nan
    bout = only(wingbeats(TIMES, points, BIRD))
    assert bout.coverage == pytest.approx(0.85, abs=0.01)
    assert bout.beats == pytest.approx(3 * (119 - 18) / 30, rel=0.03)


def test_a_long_track_is_one_bout(gull):
    times = np.arange(25_000) / 30
    bout = only(wingbeats(times, film(gull(4.3 * times)) + 50 * times[:, None, None], BIRD))
    assert bout.beats == pytest.approx(4.3 * times[-1], rel=0.001)


def test_a_beat_filmed_as_a_slower_one_gets_no_frequency(gull):
    slow, fast = (film(gull(frequency * TIMES)) for frequency in (8, 22))
    true, aliased = (only(wingbeats(TIMES, points, BIRD)) for points in (slow, fast))
    assert true.frequency == pytest.approx(8, rel=0.01) and not true.note
    assert aliased.note == BACKWARDS and np.isnan([aliased.frequency, aliased.uncertainty, aliased.beats]).all()
    fast[:, BIRD.indices(["left_wing", "right_wing"])] = np.nan
    assert only(wingbeats(TIMES, fast, BIRD)).note == MAY_BE_ALIASED


def test_only_bouts_and_wings_seen_at_rest_are_judged(gull):
    times, rng = np.arange(360) / 30, np.random.default_rng(0)
    points = film(gull(0.25 + 4 * times.clip(0, 3)))
    points[150:210, BIRD.wing_mask] = np.nan
    points[270:, BIRD.wing_mask] += rng.normal(0, 60, (90, 4, 2))
    spans = judged_spans(times, points, BIRD, wingbeats(times, points, BIRD))
    middles = {1.5: True, 4.2: True, 6.0: False, 8.0: True, 10.5: False}
    assert {time: ((spans[:, 0] < time) & (time < spans[:, 1])).any() for time in middles} == middles
    assert not len(judged_spans(times[150:210], points[150:210], BIRD, []))
    assert not len(judged_spans(times[210:], points[210:], BIRD, []))


def test_a_changing_pace_gives_its_mean(gull):
    times = np.arange(600) / 60
    bout = only(wingbeats(times, film(gull(4 * times + 0.1 * times**2)), BIRD))
    assert bout.frequency == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize("frequency", [12.5, 14.2, 15.0, 17.0])
def test_no_guess_near_half_the_frame_rate(gull, frequency):
    bout = only(wingbeats(TIMES, film(gull(frequency * TIMES + 0.1)), BIRD))
    assert bout.refused
    assert np.isnan(bout.uncertainty)


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_wingbeat(gull, seed):
    still, white = gull(0 * TIMES)[..., :2], np.random.default_rng(seed).normal(size=(120, 25, 2))
    smooth, jumps = gaussian_filter1d(white, 2, axis=0), white[::-1, :, :1] > 1
    for error in (0 * white, white, 50 * white, 50 * smooth, 3 * white.cumsum(0), white + 60 * jumps):
        assert wingbeats(TIMES, still + error, BIRD) == []


def test_rocking_circling_and_camera_shake_are_no_wingbeat(gull):
    still, wave = np.full(120, 0.25), np.sin(2 * np.pi * 2 * TIMES)
    rocking = gull(still, turn=np.array([view(0.3, climb=0.4 * value) for value in wave]))
    circling = gull(still, turn=np.array([view(2 * np.pi * time, -0.5) for time in TIMES]))
    for xyz in (rocking, circling, gull(still) + 40 * wave[:, None, None]):
        assert wingbeats(TIMES, film(xyz), BIRD) == []


def test_a_pose_that_hops_between_two_birds_is_no_wingbeat(gull):
    times = TIMES[:75]
    first, second = gull(0 * times), gull(0 * times, turn=view(2.5, -0.2))
    hops = np.sin(2 * np.pi * 1.1 * times)[:, None, None] > 0
    assert wingbeats(times, film(np.where(hops, first, second)), BIRD) == []


def test_too_little_to_go_on(gull):
    for count in (0, 1, 7, 12):
        assert wingbeats(TIMES[:count], film(gull(3 * TIMES[:count])), BIRD) == []
    assert wingbeats(TIMES, np.full((120, 25, 2), np.nan), BIRD) == []
    assert wingbeats(TIMES, film(gull(3 * TIMES))[:, :17], "coco") == []
    with pytest.raises(AlulaError, match="increasing times"):
        wingbeats(TIMES[::-1], film(gull(3 * TIMES)), BIRD)


@pytest.mark.parametrize("seed", range(5))
def test_the_peak_is_that_of_scipys_periodogram(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, 5, 200))
    heights = np.sin(2 * np.pi * rng.uniform(3, 8) * times) + rng.normal(0, 0.5, 200)
    grid = np.arange(2, 10, 0.001)
    expected = grid[lombscargle(times, heights, 2 * np.pi * grid, floating_mean=True).argmax()]
    swings = Swings(times[None], np.stack([0 * heights, heights])[None, None], 0.01)
    assert swings.strongest(np.array([2]), np.array([10]), 160, refinements=3)[0] == pytest.approx(expected, abs=0.004)


def test_real_hawk_flights_match_a_sinusoid_fitted_in_3d(shared_data):
    def sinusoid(time, frequency, sine, cosine, level):
        return sine * np.sin(2 * np.pi * frequency * time) + cosine * np.cos(2 * np.pi * frequency * time) + level

    hawk, rng = dict(np.load(shared_data / "3d/hawk.npz")), np.random.default_rng(0)
    flights, counts = np.unique(hawk["flight"], return_counts=True)
    for flight in flights[counts >= 80][::5]:
        xyz, times = hawk["xyz"][hawk["flight"] == flight], hawk["time"][hawk["flight"] == flight]
        expected = curve_fit(sinusoid, times, xyz[:, :2, 2].mean(1), [4.6, 0.1, 0.1, 0])[0][0]
        stretch, turn = rng.uniform(0.3, 3), view(rng.uniform(0, 2 * np.pi), rng.uniform(-0.5, 0.5))
        points = np.full((len(times), 25, 2), np.nan)
        points[:, BIRD.indices(["left_wingtip", "right_wingtip", "tail_tip"])] = 200 * xyz[:, [0, 1, 6]] @ turn[:2].T
        assert only(wingbeats(stretch * times, points, BIRD)).frequency * stretch == pytest.approx(expected, rel=0.05)
