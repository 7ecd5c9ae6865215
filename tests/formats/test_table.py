import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.core.poses import PlacedBy
from alula.core.skeleton import Skeleton
from alula.formats.assemble import assemble
from alula.formats.delimited import as_text, from_text
from alula.formats.run import Source, load_run, save_run
from alula.formats.table import load_table, save_table

SKELETON = Skeleton(names=["bill", "-tail", "NA"])
CLEAN = "source,frame,track,keypoint,x,y\na.mp4,3,0,bill,1.5,2\na.mp4,3,0,tail,,\na.mp4,3,1,tail,5,6.25\n"


def make_labels(folder, count=6):
    rng = np.random.default_rng(0)
    images = [ImageRef(folder / name) for name in ('=a,"b".jpg', "鳥/empty.png", "two\nlines.jpg")]
    images += [ImageRef(folder / "007.mp4", frame, video="007.mp4", time=frame / 30) for frame in (0, 7)]
    index = np.sort(rng.choice([0, 2, 3, 4], count))
    points, states = rng.uniform(-9, 999, (count, 3, 2)), rng.integers(0, 4, (count, 3))
    return assemble(SKELETON, images, index, points, states, rng.uniform(0, 99, (count, 4)))


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet"])
def test_a_round_trip_loses_nothing(tmp_path, name):
    labels = make_labels(tmp_path, 20)
    save_table(labels, tmp_path / name)
    back = load_table(tmp_path / name)
    assert back.images == labels.images and back.skeleton.names == SKELETON.names and not back.has_confidence
    for field in ("image_index", "keypoints", "visibility", "boxes"):
        np.testing.assert_array_equal(getattr(back, field), getattr(labels, field))


def test_names_stay_text_in_a_spreadsheet_and_plain_in_parquet(tmp_path):
    for name in ("a.csv", "a.parquet"):
        save_table(make_labels(tmp_path, 20), tmp_path / name)
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert not any(row[name][0] in "=+-@" for row in csv.DictReader(file) for name in ("source", "keypoint"))
    assert set(pd.read_parquet(tmp_path / "a.parquet")["keypoint"]) == set(SKELETON.names)


@settings(derandomize=True, database=None)
@given(st.text("'=+-@\t\r a"))
def test_escaping_is_reversible(text):
    assert from_text(as_text(text)) == text and not as_text(text).startswith(tuple("=+-@\t\r"))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("6.25", "6,25"),
        CLEAN.replace(",", "\t"),
        "Herons, June\n\n" + CLEAN.replace("\na", "\n,,,,,\n\na"),
        CLEAN.replace("source,frame", "Source, FRAME ").replace("tail,,", "tail,NaN,#N/A").replace(",3,", ",3.0,"),
    ],
)
def test_a_table_from_a_spreadsheet_reads_like_the_clean_one(tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved.encode())
    labels = load_table(tmp_path / "a.csv")
    np.testing.assert_array_equal(labels.keypoints, [[[1.5, 2], [np.nan] * 2], [[np.nan] * 2, [5, 6.25]]])
    assert [image.frame for image in labels.images] == [3] and labels.track.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("1.5", '"1,500"').encode(), "decimals or thousands"),
        (CLEAN.replace("1.5", "left").encode(), "left"),
        (CLEAN.replace("3,1,tail", "3,0,tail").encode(), "twice"),
        (CLEAN.replace("1,tail", "1,Tail").encode(), "several ways"),
        (CLEAN.replace("keypoint", "part").encode(), "keypoint"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, saved, message):
    (tmp_path / "a.csv").write_bytes(saved)
    with pytest.raises(AlulaError, match=rf"a\.csv.*{message}"):
        load_table(tmp_path / "a.csv")


def test_a_long_run_read_in_pieces_equals_the_whole(tmp_path):
    labels = make_labels(tmp_path, 12_000)
    save_table(labels, tmp_path / "poses.csv")
    save_run(tmp_path, SKELETON, {}, [Source(name="007.mp4", kind="video")])
    run = load_run(tmp_path)
    animals = list(run.iter_animals())
    assert len(animals) > 1
    np.testing.assert_array_equal(np.concatenate([each.keypoints for each in animals]), labels.keypoints)


def test_titles_in_words_and_spaces_after_commas_read_like_a_clean_table(tmp_path):
    (tmp_path / "tidied.csv").write_text(
        "Source, Track, Track name, Keypoint, X, Y, Confidence, Placed by\na.png, 0, Ada, bill, 1, 2, 0.9, person\n"
    )
    labels = load_table(tmp_path / "tidied.csv")
    assert labels.track_name.tolist() == ["Ada"] and labels.placed_by.tolist() == [[PlacedBy.PERSON]]
