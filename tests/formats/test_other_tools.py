"""Files of MegaDetector, Label Studio, CVAT and Ultralytics mean what they mean to those tools."""

import json

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef
from alula.core.poses import PlacedBy, Visibility
from alula.core.skeleton import Skeleton
from alula.formats import load_labels, load_predictions, save_labels
from alula.formats.assemble import assemble
from alula.media.images import write_image

BIRD = Skeleton(names=["beak", "tail"])


def photo(path, width=200, height=100):
    write_image(path, np.zeros((height, width, 3), np.uint8))
    return path


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def detection(category="1", conf=0.9, **more):
    return {"category": category, "conf": conf, "bbox": [0.1, 0.2, 0.5, 0.4], **more}


def megadetector(path, images, **info):
    categories = {"1": "animal", "2": "person", "3": "vehicle"}
    return saved(path, {"info": info, "detection_categories": categories, "images": images})


def test_megadetector_gives_confident_animals_on_the_images_that_it_processed(tmp_path):
    found = [detection(), detection(conf=0.05), detection("2", 0.7), detection("3"), detection("9")]
    images = [
        {"file": "2023\\a.png", "detections": found},
        {"file": "2024/a.png", "detections": [], "failure": None},
        {"file": "2024/b.png", "failure": "image access failure", "detections": None},
    ]
    photos = [photo(tmp_path / year / "a.png") for year in ("2023", "2024")]
    labels = load_labels(megadetector(tmp_path / "md.json", images))
    assert [image.path for image in labels.images] == photos
    assert_allclose(labels.boxes, [[20, 20, 120, 60]])
    assert (labels.image_index.tolist(), labels.score.tolist()) == ([0], [0.9])
    assert load_labels(tmp_path / "md.json", "coco").score.tolist() == [0.7]


@pytest.mark.parametrize(
    ("info", "kept"),
    [
        ({"detector": "md_v5a.0.0.pt"}, 3),
        ({"detector": "md_v4.1.0.pb"}, 1),
        ({"detector": "md_v4.1.0.pb", "detector_metadata": {"typical_detection_threshold": 0.4}}, 2),
    ],
)
def test_megadetector_threshold_is_that_of_its_version(tmp_path, info, kept):
    photo(tmp_path / "a.png")
    images = [{"file": "a.png", "detections": [detection(conf=conf) for conf in (0.1, 0.3, 0.5, 0.9)]}]
    assert len(load_labels(megadetector(tmp_path / "md.json", images, **info))) == kept


def test_megadetector_boxes_lie_on_the_upright_photo_under_the_folder_given(tmp_path):
    site = tmp_path / "card" / "site"
    site.mkdir(parents=True)
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (200, 100)).save(site / "a.jpg", exif=exif)
    images = [{"file": name, "detections": [detection()]} for name in ("site/a.jpg", "other/a.jpg")]
    path = megadetector(tmp_path / "far" / "away" / "md.json", images)
    with pytest.raises(AlulaError, match="--images"):
        load_labels(path)
    assert_allclose(load_labels(path, images=site).boxes, [[10, 40, 60, 120], [np.nan] * 4])


def test_megadetector_on_a_video_vouches_only_for_the_frames_that_it_reports(video_predictions, tmp_path):
    entry = {"file": "clip.mp4", "frame_rate": 10, "frames_processed": [0, 2, 4]}
    labels = load_labels(megadetector(tmp_path / "md.json", [entry | {"detections": [detection(frame_number=4)]}]))
    assert [(image.frame, image.time) for image in labels.images] == [(4, 0.4)]
    assert_allclose(labels.boxes, [[6.4, 9.6, 38.4, 28.8]])


SIZE = {"original_width": 200, "original_height": 100}


def point(name, x, y, **more):
    return {"value": {"x": x, "y": y, "width": 0.3, "keypointlabels": [name]}, **SIZE, **more}


def rectangle(x, **more):
    return {"value": {"x": x, "y": 0, "width": 40, "height": 50, "rectanglelabels": ["bird"]}, **SIZE, **more}


def task(image, *annotations):
    return {"data": {"img": image}, "annotations": list(annotations), "predictions": [{"result": [point("x", 1, 1)]}]}


def test_label_studio_reads_the_last_submission_on_the_original_photo(tmp_path):
    photos = [photo(tmp_path / "my bird.png"), photo(tmp_path / "site" / "empty one.png")]
    old = {"result": [point("beak", 1, 1)], "updated_at": "2024-01-01"}
    new = {"result": [point("beak", 10, 20), point("tail", 30, 40)], "updated_at": "2024-02-01"}
    skipped = {"result": [], "was_cancelled": True, "updated_at": "2024-03-01"}
    tasks = [
        task("/data/upload/1/0a1b2c3d-my_bird.png", new, old, skipped),
        task("/data/upload/1/0a1b2c3e-skipped.png", skipped),
        task("/data/upload/1/0a1b2c3f-waiting.png"),
    ]
    labels = load_labels(saved(tmp_path / "full.json", tasks))
    assert [image.path for image in labels.images] == photos[:1]
    assert_allclose(labels.keypoints, [[[20, 20], [60, 40]]])

    flat = [region["value"] | SIZE for region in new["result"]]
    records = [
        {"image": "/data/local-files/?d=site/waiting.png", "annotation_id": None},
        {"image": "/data/local-files/?d=site/empty%20one.png", "annotation_id": 1},
        {"image": "/data/upload/1/0a1b2c3d-my_bird.png", "annotation_id": 2, "kp": flat},
    ]
    again = load_labels(saved(tmp_path / "min.json", records))
    assert [image.path for image in again.images] == photos[::-1]
    assert_allclose(again.keypoints, labels.keypoints)


@pytest.mark.parametrize("tie", ["parent", "relation", "box"])
def test_label_studio_tells_animals_apart(tmp_path, tie):
    owners = {"p": "a", "q": "b"} if tie == "box" else {"p": "b", "q": "a"}  # a link beats the box around a point
    results = [rectangle(0, id="a"), rectangle(50, id="b")]
    for key, x in (("p", 10), ("q", 60)):
        results.append(point("beak", x, 20, id=key, parentID=owners[key] if tie == "parent" else None))
        if tie == "relation":
            results.append({"type": "relation", "from_id": key, "to_id": owners[key]})
    labels = load_labels(saved(tmp_path / "a.json", [task("a.png", {"result": results})]))
    assert_allclose(labels.boxes, [[0, 0, 80, 50], [100, 0, 180, 50]])
    assert labels.keypoints[:, 0, 0].tolist() == ([20, 120] if tie == "box" else [120, 20])


def test_label_studio_never_guesses_whose_keypoint_it_is(tmp_path):
    path = saved(tmp_path / "a.json", [task("a.png", {"result": [point("beak", 1, 1), point("beak", 9, 9)]})])
    with pytest.raises(AlulaError, match=r"beak occurs twice in a\.png"):
        load_labels(path)


def cvat(tmp_path, content):
    return saved(tmp_path / "annotations.xml", f"<annotations>{content}</annotations>")


def test_cvat_shapes_that_list_an_animals_points(tmp_path):
    birds = '<points label="bird" points="1,2;3,4" group_id="1"/><points label="bird" points="5,6;7,8" occluded="1"/>'
    others = '<box label="bird" xtl="0" ytl="1" xbr="4" ybr="5" group_id="1"/><points label="nest" points="9,9"/>'
    labels = load_labels(cvat(tmp_path, f'<image name="a.png">{birds}{others}</image>'), BIRD)
    assert_array_equal(labels.keypoints, [[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
    assert_array_equal(labels.boxes, [[0, 1, 4, 5], [np.nan] * 4])
    assert labels.visibility[:, 0].tolist() == [Visibility.VISIBLE, Visibility.OCCLUDED]
    with pytest.raises(AlulaError, match=r"a\.png has 1 points"):
        load_labels(cvat(tmp_path, f'<image name="a.png">{birds}<points label="bird" points="1,2"/></image>'), BIRD)


@pytest.mark.parametrize("shapes", [{"bird": "1,2;3,4"}, {"beak": "1,2", "tail": "3,4"}])
def test_cvat_tracks_of_points(video_predictions, tmp_path, shapes):
    tracks = "".join(
        f'<track id="{number}" label="{label}" group_id="7"><points frame="2" points="{points}" outside="0"/>'
        f'<points frame="3" points="{points}" outside="1"/></track>'
        for number, (label, points) in enumerate(shapes.items(), 7)
    )
    labels = load_labels(cvat(tmp_path, f"<meta><task><source>clip.mp4</source></task></meta>{tracks}"), BIRD)
    assert_array_equal(labels.keypoints, [[[1, 2], [3, 4]]])
    assert (labels.frame.tolist(), labels.time.tolist(), labels.track.tolist()) == ([2], [0.2], [7])


PREDICTED = "0 0.5 0.5 0.2 0.2 0.1 0.2 0.9 0 0 0.41"


@pytest.mark.parametrize(
    ("end", "score", "track"), [("", np.nan, -1), (" 0.88", 0.88, -1), (" 7", np.nan, 7), (" 0.88 7", 0.88, 7)]
)
def test_what_ultralytics_saves_after_the_keypoints(tmp_path, end, score, track):
    photo(tmp_path / "images" / "a.png")
    saved(tmp_path / "labels" / "a.txt", PREDICTED + end)
    labels = load_labels(saved(tmp_path / "data.yaml", "train: images\nkpt_shape: [2, 3]"), BIRD)
    assert_array_equal(labels.keypoints, [[[20, 20], [np.nan, np.nan]]])
    assert_array_equal([labels.score[0], labels.track[0], labels.confidence[0, 0]], [score, track, 0.9])


def test_a_folder_of_ultralytics_predictions_finds_its_photos_and_frames(video_predictions, tmp_path):
    images = [ImageRef(photo(tmp_path / "photos" / "a_1.png")), *video_predictions.images]
    for name in ("a_1", "clip_3", "unlabelled"):
        saved(tmp_path / "predict" / "labels" / f"{name}.txt", PREDICTED)
    labels = load_predictions(tmp_path / "predict", assemble(BIRD, images, [], []))
    assert labels.image_index.tolist() == [0, 3]  # Ultralytics counts frames from 1
    assert_allclose(labels.keypoints[:, 0], [[20, 20], [6.4, 9.6]])
    assert (labels.placed_by == PlacedBy.MODEL).all()
    with pytest.raises(AlulaError, match=r"unlabelled\.txt: its photo or video was not found"):
        load_labels(tmp_path / "predict", images=tmp_path / "photos")


@pytest.mark.parametrize(
    ("names", "flips"),
    [
        (["bill", "left_eye", "right_eye", "tail"], [0, 2, 1, 3]),
        (["bec", "aile_gauche", "aile_droite"], None),
        (["left_eye", "right_eye", "paw_lf", "paw_rf"], None),
        (["left_eye", "right_eye", "left_wing"], None),
        (["left_eye", "right_eye", "wingL"], None),
    ],
)
def test_ultralytics_may_mirror_only_if_every_side_has_its_pair(tmp_path, names, flips):
    labels = assemble(Skeleton(names=names), [ImageRef(photo(tmp_path / "a.png"))], [0], np.ones((len(names), 2)))
    settings = yaml.safe_load((save_labels(labels, tmp_path / "out", "yolo") / "data.yaml").read_text())
    assert settings.get("flip_idx") == flips
