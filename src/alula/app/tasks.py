"""The long pieces of work that the page can start. Each is checked by the server, and done by a worker."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

import alula
from alula.app.labelled import Strict, animals_of
from alula.app.rounds import model_folder, new_roles, train_round
from alula.app.study import RUNS, NewFrame, Study
from alula.core.errors import AlulaError
from alula.core.extras import require_train_extra
from alula.formats.output import safe_name
from alula.formats.registry import FORMATS
from alula.media.sources import load_images

EXPORTS = "exports"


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

    def check(self, study: Study) -> None:
        model_folder(study, self.model)
        _footage(study, self.footage)

    def run(self, study: Study) -> str:
        # Other settings give another run, so no correction is ever set aside; equal ones resume or add files.
        limit = f"-max-{self.max_animals}" if self.max_animals else ""
        name = f"{self.model}{limit}{'' if self.overlays else '-no-overlays'}"
        model = model_folder(study, self.model)
        options = alula.Options(model=model, max_animals=self.max_animals, render=self.overlays)
        run = alula.predict_files(_footage(study, self.footage), study.folder / RUNS / name, options, progress=True)
        return ". ".join([f"The run {name} is ready to proofread", *(str(each.error) for each in run.failed[:3])])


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
        alula.analyze(folder)
        return f"Wrote {out}. The overlays, report and analysis in {folder} are up to date"


Task = Suggest | Train | Predict | ExportLabels | ExportRun
TASK: TypeAdapter[Task] = TypeAdapter(Annotated[Task, Field(discriminator="kind")])


def run_folder(study: Study, name: str) -> Path:
    if (folder := study.run_folders().get(name)) is None:
        raise AlulaError(f"{study.folder}: has no run named {name!r}")
    return folder


def _footage(study: Study, place: int | None = None) -> list[Path]:
    files = study.settings.footage
    if not (chosen := files if place is None else files[place : place + 1]):
        raise AlulaError("Add photos or videos first, under Set up")
    return list(map(Path, chosen))
