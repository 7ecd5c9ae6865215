"""Reading the table that SLEAP exports for analysis: a row for each animal in each frame."""

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import ImageRef, Labels
from alula.core.poses import NO_TRACK
from alula.formats.assemble import assemble, check_bytes, track_columns
from alula.formats.delimited import find_columns, read_columns
from alula.formats.footage import with_times
from alula.formats.labelfile import LabelFile
from alula.formats.paths import locate_videos
from alula.formats.sleap import analysed_video, read_scores, read_skeleton
from alula.media.anamorphic import on_shown_pixels

_REQUIRED = ("track", "frame_idx")
_FIELDS = ("x", "y", "score")
_TEXTS = ("track", "video_path")


def is_analysis_csv(file: LabelFile) -> bool:
    return any(name.lower().endswith(".x") for name in find_columns(file.path, _REQUIRED))


def load_analysis_csv(file: LabelFile) -> Labels:
    """A row without scores is a person's, and replaces the prediction of the same track in its frame."""
    import pyarrow as pa

    path = file.path
    check_bytes(path.stat().st_size, path)
    names = [name[:-2] for name in find_columns(path, _REQUIRED) if name.lower().endswith(".x")]
    skeleton = read_skeleton(names, [], [], path)
    of_points = [f"{name.lower()}.{field}" for name in names for field in _FIELDS]
    numbers = dict.fromkeys(["frame_idx", "instance.score", *of_points], pa.float64())
    schema = pa.schema(dict.fromkeys(_TEXTS, pa.string()) | numbers)
    required = [*_REQUIRED, *(column for column in of_points if not column.endswith(".score"))]
    table = pa.Table.from_batches(read_columns(path, schema, required), schema)
    frames = table["frame_idx"].to_numpy()
    if not ((frames >= 0) & (frames % 1 == 0)).all():
        raise AlulaError(f"{path}: has a row whose frame_idx is not a whole number from 0 up")
    points = np.column_stack([table[column].to_numpy() for column in of_points]).reshape(-1, len(names), len(_FIELDS))
    tracks, videos = ([(text or "").strip() for text in table[column].to_pylist()] for column in _TEXTS)

    shots = list(zip(videos, frames.astype(int).tolist(), strict=True))
    places = {shot: place for place, shot in enumerate(sorted(set(shots)))}
    index = np.array([places[shot] for shot in shots], dtype=int)
    track_names = list(dict.fromkeys(filter(None, tracks)))
    track_numbers = {name: number for number, name in enumerate(track_names)}
    track = np.array([track_numbers.get(name, NO_TRACK) for name in tracks], dtype=int)

    rows: dict[tuple[int, int], int] = {}
    by_person = np.isnan(points[..., 2]).all(1)
    for row in np.flatnonzero(np.isfinite(points[..., :2]).all(-1).any(-1)).tolist():
        key = index[row], track[row] if track[row] != NO_TRACK else -1 - row
        if key in rows and by_person[rows[key]] == by_person[row]:
            raise AlulaError(f"{path}: has {tracks[row]} twice in frame {shots[row][1]}; export each video by itself")
        if key not in rows or by_person[row]:
            rows[key] = row
    kept = np.array(sorted(rows.values(), key=index.__getitem__), dtype=int)

    stated = sorted(set(videos) - {""})
    files = dict(zip(stated, locate_videos(stated, file.folders), strict=True)) | {"": analysed_video(file)}
    images = [ImageRef(files[video], frame, video=files[video].name) for video, frame in places]
    columns = track_columns(track_names, track[kept]) | read_scores(points[kept, :, 2])
    score = table["instance.score"].to_numpy()[kept]
    labels = assemble(skeleton, images, index[kept], points[kept, :, :2], score=score, **columns)
    return with_times(on_shown_pixels(labels))
