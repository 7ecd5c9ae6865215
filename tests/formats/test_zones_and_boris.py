import json
from dataclasses import astuple

import numpy as np
import pytest

import alula
from alula import AlulaError, Ruler, Rulers, Source, Zone, Zones
from alula.formats.boris import BorisEvent, boris_project, match_source

TRIANGLE = [(0, 0), (9, 0), (9, 9)]
AGGREGATED = """Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Modifier #1,Behavior type,\
Start (s),Stop (s),Media file name,Comment start
day 1,player #1:C:\\a.mp4;C:\\b.mp4,100,10.000;20.000,tit,feed,seed,STATE,108.5,112,C:\\a.mp4,hungry
day 1,player #1:C:\\a.mp4;C:\\b.mp4,100,10.000;20.000,No focal subject,call,,POINT,115,115,C:\\b.mp4,
"""
OLD_TABULAR = """Observation id\tday 2
Time offset (s)\t0.0

Time\tMedia file path\tSubject\tBehavior\tComment\tStatus
1,5\ta.mp4\ttit\tfeed\t\tSTART
00:01:02.5\ta.mp4\ttit\tfeed\t\tSTOP
70\ta.mp4\ttit\tfeed\t\tSTART
"""


def test_zones_and_rulers_come_back_as_saved_and_find_their_sources(tmp_path):
    plain, bill = Zone(polygon=TRIANGLE), Zone(polygon=TRIANGLE, keypoint="bill_tip")
    zones = Zones({"no": plain, "dish": plain, "polygon": bill}, {"b.mp4": {"dish": bill, "polygon": plain}})
    alula.save_zones(zones, tmp_path / "zones.yaml")
    assert alula.load_zones(tmp_path / "zones.yaml") == zones
    assert (zones.of("a.mp4")["dish"], zones.of("day/b.mp4")["dish"]) == (plain, bill)
    near, far = (Ruler(points=((0, 0), (3, 4)), length=length, unit="cm") for length in (1, 10))
    for rulers in (Rulers(), Rulers(near, {"b": far})):
        alula.save_rulers(rulers, tmp_path / "ruler.yaml")
        assert alula.load_rulers(tmp_path / "ruler.yaml") == rulers
    assert [rulers.of(name).pixel_size for name in ("a.mp4", "b.mp4")] == [0.2, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dish: [[0, 0], [5, 5]]", "dish: polygon: .*at least 3"),
        ("dish: [[0, 0], [5, 5], [9, 9]]", "dish: its corners lie on one line"),
        ("dish: [[0, 0], [5, .nan], [9, 0]]", "dish: polygon.1.1"),
        ("a.mp4: {dish: round}", "a.mp4: dish: expected corners"),
        ("off: [[0, 0], [5, 5], [9, 0]]", "a name .* put it in quotes"),
    ],
)
def test_a_faulty_zone_is_named(tmp_path, text, cause):
    (tmp_path / "zones.yaml").write_text(text)
    with pytest.raises(AlulaError, match=f"zones.yaml: {cause}"):
        alula.load_zones(tmp_path / "zones.yaml")


def test_an_aggregated_export_is_put_on_each_videos_own_clock(tmp_path):
    (tmp_path / "a.csv").write_text(AGGREGATED, encoding="utf-16")
    assert [astuple(event)[1:] for event in alula.load_boris(tmp_path / "a.csv")] == [
        ("C:\\a.mp4", "tit", "feed", 8.5, 10, "seed", "hungry"),
        ("C:\\b.mp4", "tit", "feed", 0, 2, "seed", "hungry"),
        ("C:\\b.mp4", "", "call", 5, 5, "", ""),
    ]


def test_a_tabular_export_is_paired_and_a_fault_has_its_line(tmp_path, caplog):
    (tmp_path / "a.tsv").write_text(OLD_TABULAR)
    whole, unstopped = alula.load_boris(tmp_path / "a.tsv")
    assert (whole.observation, whole.start, whole.end) == ("day 2", 1.5, 62.5)
    assert np.isnan(unstopped.end) and "never stops" in caplog.text
    (tmp_path / "a.tsv").write_text(OLD_TABULAR.replace("70", "soon"))
    with pytest.raises(AlulaError, match=r"a\.tsv, line 7: 'soon' is no time"):
        alula.load_boris(tmp_path / "a.tsv")


def test_a_project_comes_back_as_written(tmp_path):
    video = Source(name="鳥.mp4", path="/films/鳥.mp4", kind="video", frames=300, fps=30)
    events = [
        BorisEvent(video.name, video.path, "track 0", "visit dish", 1, 4.5),
        BorisEvent(video.name, video.path, "track 0", "head_turn", 2, 2, "left", "40 degrees"),
        BorisEvent(video.name, video.path, "track 1", "visit dish", 3, 6),
    ]
    (tmp_path / "a.boris").write_text(text := boris_project(events, [video], ""), encoding="ascii")
    assert alula.load_boris(tmp_path / "a.boris") == events
    assert json.loads(text)["observations"][video.name]["media_info"]["length"] == {video.path: 10}


def test_an_observation_goes_to_one_video_or_to_none():
    sources = [Source(name=f"{day}/a.mp4", path=f"/films/{day}/a.mp4") for day in ("mon", "tue")]
    assert match_source(BorisEvent("1", "D:\\Tue\\A.MP4", "", "x", 0, 0), sources) is sources[1]
    assert match_source(BorisEvent("1", "a.mp4", "", "x", 0, 0), sources) is None
