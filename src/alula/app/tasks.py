"""The long pieces of work that the page can start. Each is checked by the server, and done by a worker."""

import os
import shutil
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

import alula
from alula.app.labelled import Strict, animals_of
from alula.app.marks import Marks, measure
from alula.app.rounds import model_folder, new_roles, train_round
from alula.app.study import RUNS, NewFrame, Study
from alula.core.errors import AlulaError
from alula.core.extras import require_train_extra
from alula.formats.boris import load_boris
from alula.formats.output import safe_name
from alula.formats.registry import FORMATS
from alula.media.sequences import numbered_frames
from alula.media.sources import load_images
from alula.pipeline.analyze import BORIS_PROJECT, METHODS

EXPORTS = "exports"
_EXPORTED_RESULTS = ("summary.csv", "events.csv", "zones.csv", "dictionary.csv", BORIS_PROJECT, METHODS)


class Suggest(Strict):
    kind: Literal["suggest"]
    count: int = Field(default=20, ge=1, le=500)

    def check(self, study: Study) -> None:
        _footage(study)
        _ = study.skeleton

    def run(self, study: Study) -> str:
        from alula.pipeline.suggest import pick_frames

        settings, skeleton = study.settings, study.skeleton
        model = alula.load(model_folder(study, settings.model)) if settings.model else None
        taken = {(source, frame) for _, source, frame, *_ in study.listing()}
        labels, skipped = pick_frames(
            _footage(study),
            self.count,
            model.skeleton if model else skeleton,
            model,
            lambda image: (str(image.path), image.frame) in taken,
        )
        animals = [animals_of(labels.select(rows), skeleton, settings.renamed) for rows in labels.rows_by_image()]
        added = study.add_frames(
            NewFrame.of(labels.images[place].path, labels.images[place].frame, pixels, animals[place])
            for place, pixels in load_images(labels.images)
        )
        return ". ".join([f"{len(added)} frames are ready to label", *(f"Skipped {reason}" for reason in skipped[:3])])


class Train(Strict):
    kind: Literal["train"]
    minutes: float = Field(default=5, gt=0, le=24 * 60)
    start: str | None = None

    def check(self, study: Study) -> None:
        require_train_extra("Training", "accelerate")
        new_roles(study.finished_frames())

    def run(self, study: Study) -> str:
        from alula.training.memory import reusing_memory

        with reusing_memory():
            return f"{train_round(study, self.minutes, self.start)} is trained, and now in use"


class Predict(Strict):
    kind: Literal["predict"]
    model: str
    footage: int | None = Field(default=None, ge=0)  # one file's place in the study's list; None for all
    max_animals: int | None = Field(default=None, ge=1)
    overlays: bool = True
    fps: float | None = Field(default=None, gt=0)  # of footage that states none

    def check(self, study: Study) -> None:
        model_folder(study, self.model)
        _footage(study, self.footage)

    def run(self, study: Study) -> str:
        # Other settings give another run, so no correction is ever set aside; equal ones resume or add files.
        limit = f"-max-{self.max_animals}" if self.max_animals else ""
        rate = f"-{self.fps:g}-fps" if self.fps else ""
        name = f"{self.model}{limit}{rate}{'' if self.overlays else '-no-overlays'}"
        model = model_folder(study, self.model)
        options = alula.Options(model=model, max_animals=self.max_animals, render=self.overlays, fps=self.fps)
        files = _footage(study, self.footage)
        inputs = _with_sequences(files) if self.fps else files
        run = alula.predict_files(inputs, study.folder / RUNS / name, options, progress=True)
        return ". ".join([f"The run {name} is ready to proofread", *(str(each.error) for each in run.failed[:3])])


class Measure(Strict):
    """What is not given stays as in the run's last analysis."""

    kind: Literal["measure"]
    run_name: str
    boris: list[str] | None = None
    fixed_camera: bool | None = None
    fps: float | None = Field(default=None, gt=0)

    def check(self, study: Study) -> None:
        Marks(run_folder(study, self.run_name))
        for file in self.boris or ():
            load_boris(pasted_path(file))

    def run(self, study: Study) -> str:
        changes = self.model_dump(include={"fps", "fixed_camera"}, exclude_none=True)
        if self.boris is not None:
            changes["boris"] = list(dict.fromkeys(map(pasted_path, self.boris)))
        analysis = measure(run_folder(study, self.run_name), **changes)
        if unmatched := (analysis.table("boris_events")["source"] == "").sum():
            return f"Measured. Events of BORIS that match no video of this run by its file's name: {unmatched:,}"
        return "Measured. The report shows these results too"


class _Export(Strict):
    format: str

    def check(self, study: Study) -> None:
        if self.format not in FORMATS:
            raise AlulaError(f"{self.format}: not a format that can be written ({', '.join(FORMATS)})")

    def _new_folder(self, study: Study, name: str) -> Path:
        return study.folder / EXPORTS / f"{safe_name(name)}-{self.format}-{datetime.now():%Y%m%d-%H%M%S}"


class ExportLabels(_Export):
    kind: Literal["export labels"]

    def run(self, study: Study) -> str:
        if not len(labels := study.labels()):
            raise AlulaError("No frame is labelled yet")
        return f"Wrote {alula.save_labels(labels, self._new_folder(study, 'labels'), self.format)}"


class ExportRun(_Export):
    """Brings all that is made from a run up to date with its corrections."""

    kind: Literal["export run"]
    run_name: str

    def run(self, study: Study) -> str:
        folder = run_folder(study, self.run_name)
        out = self._new_folder(study, folder.name)
        alula.convert_labels(folder, out, self.format)
        run = alula.load_run(folder)
        for source in run.sources:
            if source.overlay_outdated:
                alula.correct(folder, source.name).redraw_overlay()
        alula.write_report(folder)
        results = measure(folder).folder
        (out / results.name).mkdir()
        for name in _EXPORTED_RESULTS:
            if (results / name).is_file():  # photos have nothing for BORIS
                shutil.copy(results / name, out / results.name)
        return (
            f"Wrote {out}, with the summary, events and methods under {results.name}. "
            f"The overlays, report and analysis in {folder} are up to date"
        )


Task = Suggest | Train | Predict | Measure | ExportLabels | ExportRun
TASK: TypeAdapter[Task] = TypeAdapter(Annotated[Task, Field(discriminator="kind")])


def run_folder(study: Study, name: str) -> Path:
    if (folder := study.run_folders().get(name)) is None:
        raise AlulaError(f"{study.folder}: has no run named {name!r}")
    return folder


def pasted_path(text: str) -> Path:
    if not (text := text.strip().strip('"')):  # Windows copies a path with quotes
        raise AlulaError("Give the path of a folder or a file")
    return Path(os.path.abspath(os.path.expanduser(text)))


def _with_sequences(files: list[Path]) -> list[Path]:
    """The files, with its folder in place of each numbered frame."""
    frames = {frame for folder in {file.parent for file in files} for frame in numbered_frames(folder)}
    return list(dict.fromkeys(file.parent if file in frames else file for file in files))


def _footage(study: Study, place: int | None = None) -> list[Path]:
    files = study.settings.footage
    if not (chosen := files if place is None else files[place : place + 1]):
        raise AlulaError("Add photos or videos first, under Set up")
    return list(map(Path, chosen))
