"""What `alula predict` does to each photo and video, stage by stage."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain, count, groupby
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from alula.core.boxes import boxes_around
from alula.core.camera_motion import CameraMotion
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder
from alula.core.poses import ASSUMED_FPS, FramePoses, Poses
from alula.core.threads import prefetch
from alula.detection.given_boxes import GivenBoxes
from alula.detection.instances import to_poses
from alula.detection.networks import DetectorNetwork, PoseNetwork
from alula.detection.replay import AnswerLog, ResumableDetector, ResumablePoseNetwork
from alula.detection.search import Search, searched_box
from alula.drawing.overlay import draw_poses
from alula.drawing.overlay_video import UNTIMED_FPS, OverlayVideo
from alula.formats.run.camera_table import save_camera_motion
from alula.formats.run.outputs import overlay_name
from alula.formats.run.record import Source
from alula.formats.run.rows import Tables
from alula.formats.run.writer import answer_log_path
from alula.lifting import can_lift
from alula.lifting.poses import lift_tracks
from alula.media.discovery import RAW_SUFFIXES, Input, printable
from alula.media.images import image_date, read_image, write_image
from alula.media.reader import VideoInfo
from alula.media.sequences import numbered_frames
from alula.media.sources import is_video
from alula.media.video import Frame, read_frames, video_info
from alula.pipeline.model import Model
from alula.pipeline.options import Options
from alula.tracking.appearance import colours_under
from alula.tracking.background import Background
from alula.tracking.identities import assign_identities
from alula.tracking.smoothing import fill_gaps, smooth_tracks
from alula.tracking.tracker import track
from alula.tracking.windows import in_windows

_FRAMES_AHEAD, _PHOTOS_AHEAD, _RESULTS_AHEAD = 4, 2, 256

OnFrame = Callable[[str, int, int | None], None]
"""Hears a video's name, how many of its frames have been read, and how many are expected."""

log = logging.getLogger(__name__)


class Job(NamedTuple):
    input: Input
    boxes: GivenBoxes | None  # in place of the detector


class Timing(NamedTuple):
    """How a video's own time relates to real time, and to its overlay's."""

    real_fps: float | None  # None if nothing says
    to_real: float  # real seconds in one of the video's; under 1 in slow motion
    speed_up: float  # of the overlay, for a time lapse that has no playback rate of its own

    @classmethod
    def of(cls, info: VideoInfo, options: Options) -> "Timing":
        real_fps = options.capture_fps or info.real_fps
        stated_fps = info.fps or real_fps
        if real_fps is None or stated_fps is None:
            return cls(None, 1.0, 1.0)
        is_time_lapse = stated_fps < 1 and stated_fps in (options.fps, options.capture_fps)
        return cls(real_fps, stated_fps / real_fps, UNTIMED_FPS / stated_fps if is_time_lapse else 1.0)


class _Photo(NamedTuple):
    job: Job
    source: Source
    image: np.ndarray | None  # None if it cannot be read


class Stages:
    """Turns photos and videos into rows of `tables` and overlays in `outputs`.

    Decoding, the networks and writing each have a thread.
    """

    def __init__(
        self,
        model: Model,
        options: Options,
        run_folder: Path,
        tables: Tables,
        outputs: OutputFolder,
        on_frame: OnFrame = lambda *_: None,
    ) -> None:
        self._model, self._options, self._run_folder = model, options, run_folder
        self._tables, self._outputs, self._on_frame = tables, outputs, on_frame
        self._lifts = options.lift and can_lift(model.skeleton, options.method)

    def process(self, jobs: Iterable[Job]) -> Generator[Source, None, None]:
        """Each job's source, once its rows are written. A file that cannot be read gives a source with an error."""
        for videos, group in groupby(jobs, key=lambda job: is_video(job.input.path)):
            alike = list(group)
            yield from map(self._video, alike) if videos else self._photos(alike)

    def _video(self, job: Job) -> Source:
        options, source = self._options, self._new_source(job.input, "video")
        try:
            info = video_info(_regular_file(job.input.path), options.fps)
        except AlulaError as error:
            return _failed(source, error)
        timing = Timing.of(info, options)
        source.date, source.stream_start, source.time_scale = info.date, info.start, timing.to_real * timing.speed_up
        fps = timing.real_fps or ASSUMED_FPS

        def refine(poses: Poses, frame_times: dict[int, float]) -> Poses:
            poses = smooth_tracks(poses) if options.smooth else poses
            poses = lift_tracks(poses, options.method) if self._lifts else poses
            return fill_gaps(poses, frame_times) if options.smooth else poses

        with ExitStack() as stack:
            answers = AnswerLog(stack.enter_context(answer_log_path(self._run_folder, source).open("a+b")))
            network = ResumablePoseNetwork(self._model.estimator, answers)
            frames = stack.enter_context(closing(prefetch(self._read_video(job, source, info), _FRAMES_AHEAD)))
            search, background = None, None if options.fixed_camera else Background(fps)
            if options.needs_detector:
                search = self._search(network, ResumableDetector(self._model.detector(), answers))
                results = track(frames, search, options.tracking, fps, background)
            else:
                results = self._pose_given_boxes(frames, network, job.boxes, background)
            if not self._keeps_given_identities(job.boxes):
                results = assign_identities(results, options.tracking, fps, options.max_animals)
            results = stack.enter_context(closing(prefetch(results, _RESULTS_AHEAD)))
            results = in_windows(results, refine)
            if options.render:
                results = stack.enter_context(closing(self._draw_video(results, job.input, source, timing)))
            self._write(results, source)

        camera = background.motion() if background else CameraMotion.fixed("stated")
        save_camera_motion(camera, source, self._outputs)
        warn_of_unknown_motion(camera, source)
        if search and search.passed_over_small:
            _warn_of_small_animals([source.name])
        if not source.frames and not source.error:
            source.error = f"{source.path}: has no frames in the time range"
        if source.frames and timing.real_fps is None:
            log.warning(f"{source.name}: states no frame rate, so its `time` is empty. Give the rate with --fps")
        return source

    def _photos(self, jobs: list[Job]) -> Iterator[Source]:
        options = self._options
        with_small_animals = []

        def find_poses(photo: _Photo) -> tuple[_Photo, Poses]:
            if photo.image is None:
                return photo, Poses.empty(self._model.skeleton)
            if options.needs_detector:
                search = self._search(self._model.estimator, self._model.detector())
                poses = to_poses(search.find_all(photo.image), search.skeleton)
                if search.passed_over_small:
                    with_small_animals.append(photo.source.name)
            else:
                poses = self._pose_in_boxes(0, photo.image, self._model.estimator, photo.job.boxes)
            if options.needs_detector or (photo.job.boxes and not photo.job.boxes.tracked):
                poses.track = np.arange(len(poses))
            return photo, poses.select(slice(options.max_animals))

        with (
            closing(prefetch(map(self._read_photo, jobs), _PHOTOS_AHEAD)) as photos,
            closing(prefetch(map(find_poses, photos), _PHOTOS_AHEAD)) as results,
        ):
            for (job, source, image), poses in results:
                if image is not None:
                    poses = poses.select(np.argsort(poses.track, kind="stable"))
                    poses = lift_tracks(poses, options.method) if self._lifts else poses
                    if options.render:
                        source.overlay = overlay_name(job.input, is_video=False)
                        draw_photo(image, poses, self._outputs, source.overlay)
                    self._write([FramePoses(0, np.nan, poses)], source)
                yield source
        if with_small_animals:
            _warn_of_small_animals(with_small_animals)

    def _new_source(self, item: Input, kind: Literal["photo", "video"]) -> Source:
        """The file's stamp and digest come first, so that a change while it is being read is noticed afterwards."""
        stamp, estimator = item.stamp(), self._model.estimator
        return Source(
            name=item.name,
            path=printable(item.path),
            kind=kind,
            stamp=stamp,
            digest=item.digest(),
            device=estimator.device,
            precision=estimator.precision,
            detector_precision=self._model.detector().precision if self._options.needs_detector else None,
        )

    def _read_photo(self, job: Job) -> _Photo:
        path, source = job.input.path, self._new_source(job.input, "photo")
        try:
            if path.suffix.lower() in RAW_SUFFIXES:
                raise AlulaError(f"{path}: raw photos cannot be read; export them as JPEG or TIFF")
            image, source.date = read_image(_regular_file(path)), image_date(path)
            self._check_fit(job, 0, image)
        except AlulaError as error:
            return _Photo(job, _failed(source, error), None)
        source.height, source.width = image.shape[:2]
        return _Photo(job, source, image)

    def _read_video(self, job: Job, source: Source, info: VideoInfo) -> Iterator[Frame]:
        """The frames that can be read, in real time. What stops them goes into `source`."""
        timing, expected = Timing.of(info, self._options), _expected_frames(info, self._options)
        try:
            for number, frame in enumerate(read_chosen_part(job.input.path, self._options), 1):
                self._on_frame(source.name, number, expected)
                self._check_fit(job, frame.index, frame.image)
                source.height, source.width = frame.image.shape[:2]
                yield frame._replace(time=frame.time * timing.to_real)
        except AlulaError as error:
            _failed(source, error)

    def _check_fit(self, job: Job, frame: int, image: np.ndarray) -> None:
        """Refuse an image that the boxes or the region were not meant for."""
        if job.boxes is not None:
            job.boxes.at(frame, image)
        height, width = image.shape[:2]
        if (region := self._options.region) and (region[0] >= width or region[1] >= height):
            raise AlulaError(f"{job.input.path}: the region lies outside its {width}x{height} pixels")

    def _search(self, network: PoseNetwork, detector: DetectorNetwork) -> Search:
        return Search(network, detector, self._options.min_size, self._options.region, self._options.detection)

    def _keeps_given_identities(self, boxes: GivenBoxes | None) -> bool:
        return self._options.whole_image or bool(boxes and boxes.tracked and self._options.max_animals is None)

    def _pose_given_boxes(
        self, frames: Iterable[Frame], network: PoseNetwork, boxes: GivenBoxes | None, background: Background | None
    ) -> Iterator[FramePoses]:
        """A pose in each box. One without an identity is a tracklet of a single frame."""
        tracklets, animals = count(), np.empty((0, 4))
        for frame in frames:
            if background:
                background.step(frame.index, frame.image, animals)
            poses = self._pose_in_boxes(frame.index, frame.image, network, boxes)
            animals = boxes_around(poses.seen_keypoints) if boxes is None else poses.boxes
            if not self._keeps_given_identities(boxes):
                poses.track = np.fromiter(tracklets, int, len(poses))
            camera_shift = background.shift if background else None
            yield FramePoses(frame.index, frame.time, poses, colours_under(poses, frame.image), camera_shift)

    def _pose_in_boxes(self, frame: int, image: np.ndarray, network: PoseNetwork, given: GivenBoxes | None) -> Poses:
        """The poses in the given boxes, or without any, in the whole image."""
        if given is None:
            boxes, tracks = searched_box(image, self._options.region)[None] - 0.5, np.zeros(1, int)
        else:
            boxes, tracks = given.at(frame, image)
        keypoints, confidence, *_ = network.locate(image, boxes)
        return Poses(keypoints, confidence.astype(float), boxes, network.skeleton, track=tracks)

    def _draw_video(
        self, results: Iterator[FramePoses], item: Input, source: Source, timing: Timing
    ) -> Generator[FramePoses, None, None]:
        """Decoding again costs less than holding the frames until their poses are final."""
        if (first := next(results, None)) is None:
            return
        name = overlay_name(item, is_video=True)
        with (
            self._outputs.write(name) as temporary,
            OverlayVideo(temporary, timing.speed_up) as video,
            closing(prefetch(read_chosen_part(item.path, self._options), _FRAMES_AHEAD)) as frames,
        ):
            for result in chain([first], results):
                with suppress(AlulaError, StopIteration):  # the file has changed, which the caller notices
                    video.draw(next(frames), result.poses)
                yield result
        source.overlay = name

    def _write(self, results: Iterable[FramePoses], source: Source) -> None:
        """Append the rows, and count them in `source`."""
        tracks, start = set(), None
        for result in results:
            self._tables.append(source.name, result)
            tracks.update(result.poses.track.tolist())
            start = result.time if start is None else start
            source.frames, source.tracks = source.frames + 1, len(tracks)
            source.fps = (source.frames - 1) / (result.time - start) if result.time > start else None
        self._tables.flush(to_disk=source.kind == "video")  # worth surviving a power cut


def read_chosen_part(path: Path, options: Options) -> Iterator[Frame]:
    """The frames that the options ask for. Footage that states no rate is played at the one that it was filmed at."""
    return read_frames(path, options.start, options.end, fps=options.fps or options.capture_fps)


def draw_photo(image: np.ndarray, poses: Poses, outputs: OutputFolder, name: str) -> None:
    """A lone animal needs no number."""
    numbered = len(poses) > 1 or poses.track.any() or any(poses.track_name)
    with outputs.write(name) as temporary:
        write_image(temporary, draw_poses(image, poses, poses.track if numbered else None))


def warn_of_unknown_motion(camera: CameraMotion, source: Source) -> None:
    unknown = ~camera.is_known(camera.frames[0] + np.arange(source.frames))
    if unknown.any():
        log.warning(
            f"{source.name}: the camera's motion is unknown in {unknown.sum():,} of {source.frames:,} frames, which "
            "get no speed. If the camera never moved, pass --fixed-camera"
        )


def _warn_of_small_animals(sources: list[str]) -> None:
    more = f" and {len(sources) - 1:,} more" if len(sources) > 1 else ""
    log.warning(f"{sources[0]}{more}: animals were passed over as too small. To find them, lower --min-size")


def _expected_frames(info: VideoInfo, options: Options) -> int | None:
    if not (info.frames and info.fps):
        return info.frames
    last = min(info.frames, (options.end or np.inf) * info.fps)
    return round(last - (options.start or 0) * info.fps)


def _regular_file(path: Path) -> Path:
    """Opening a pipe or a device could wait for ever."""
    if not (path.is_file() or numbered_frames(path)):
        raise AlulaError(f"{path}: cannot be opened as a file")
    return path


def _failed(source: Source, error: AlulaError) -> Source:
    source.error = printable(str(error))
    return source
