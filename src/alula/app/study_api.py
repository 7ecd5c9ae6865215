"""What the page can ask about the study as a whole: its footage, keypoints, models and jobs."""

from collections import Counter
from pathlib import Path
from typing import Any

from starlette.routing import Route

from alula.app.endpoints import routes
from alula.app.jobs import Jobs, JobStatus
from alula.app.labelled import Strict
from alula.app.opening import add_path
from alula.app.rounds import FEWEST_TO_TRAIN, model_folder, own_models, read_scores, usable_models
from alula.app.study import Study
from alula.app.tasks import TASK, pasted_path
from alula.core.errors import AlulaError
from alula.core.extras import require_train_extra
from alula.core.settings import validate
from alula.core.skeleton import Skeleton, builtin_skeletons, find_pairs, load_skeleton
from alula.formats.registry import FORMATS
from alula.media.discovery import printable
from alula.report.content import PALETTE, describe_skeleton

_MAX_NAME_LENGTH = 60


class Keypoint(Strict):
    name: str
    former: str | None = None  # its name in the study's present skeleton


class StudyApi:
    def __init__(self, study: Study) -> None:
        self._study, self._jobs = study, Jobs(study)

    def routes(self) -> list[Route]:
        changes = (self.add, self.choose_skeleton, self.edit_skeleton, self.use_model, self.start, self.cancel)
        return routes("study", [self.state, self.job], changes)

    def state(self) -> dict[str, Any]:
        study, settings = self._study, self._study.settings
        scores, own = read_scores(study), own_models(study)
        return {
            "id": settings.id,
            "name": printable(study.folder.name),
            "folder": printable(study.folder),
            "skeleton": settings.skeleton and describe_skeleton(settings.skeleton),
            "skeletonRevision": settings.skeleton_revision,
            "bundledSkeletons": {name: len(load_skeleton(name)) for name in builtin_skeletons()},
            "colours": PALETTE,
            "footage": [printable(Path(file).name) for file in settings.footage],
            "counts": Counter(status for *_, status, _ in study.listing()),
            "fewestToTrain": FEWEST_TO_TRAIN,
            "cannotTrain": _why_it_cannot_train(),
            "model": settings.model,
            "models": [{"name": name, "own": name in own, **scores.get(name, {})} for name in usable_models(study)],
            "runs": list(study.run_folders()),
            "formats": list(FORMATS),
        }

    def job(self) -> JobStatus | None:
        return self._jobs.status()

    def add(self, path: str) -> list[str]:
        return add_path(self._study, pasted_path(path))

    def choose_skeleton(self, name: str, revision: int) -> None:
        if name not in builtin_skeletons():
            raise AlulaError(f"{name}: is not a bundled skeleton")
        skeleton = load_skeleton(name)
        self._study.set_skeleton(skeleton, revision=revision)
        fitting = (model for model in usable_models(self._study) if model not in own_models(self._study))
        with self._study.changing_settings() as settings:
            if settings.model not in own_models(self._study):
                settings.model = next(fitting, None)

    def edit_skeleton(self, keypoints: list[Keypoint], edges: list[tuple[int, int]], revision: int) -> None:
        """`edges` join places in `keypoints`."""
        names = [keypoint.name.strip() for keypoint in keypoints]
        if faulty := [name for name in names if not (name.isprintable() and 0 < len(name) <= _MAX_NAME_LENGTH)]:
            raise AlulaError(f"A keypoint's name is one line of 1 to {_MAX_NAME_LENGTH} characters, not {faulty[0]!r}")
        if not all(0 <= end < len(names) for edge in edges for end in edge):
            raise AlulaError("A line joins a keypoint that is not in the list")
        renamed = {keypoint.former: name for keypoint, name in zip(keypoints, names, strict=True) if keypoint.former}
        fields = {"names": names, "edges": [(names[start], names[end]) for start, end in edges]}
        if earlier := self._study.settings.skeleton:
            fields = _inherited(earlier, names, renamed) | fields
        self._study.set_skeleton(validate(Skeleton, fields, "The keypoints"), renamed, revision)

    def use_model(self, name: str | None) -> None:
        if name is not None:
            model_folder(self._study, name)
        with self._study.changing_settings() as settings:
            settings.model = name

    def start(self, task: dict[str, Any]) -> JobStatus | None:
        self._jobs.start(TASK.validate_python(task))
        return self._jobs.status()

    def cancel(self) -> None:
        self._jobs.cancel()


def _inherited(earlier: Skeleton, names: list[str], renamed: dict[str, str]) -> dict[str, Any]:
    """What still holds of a skeleton for the keypoints that it keeps, which are those in `renamed`."""
    if names == earlier.names and all(old == new for old, new in renamed.items()):
        return earlier.model_dump()
    pairs = [(renamed[left], renamed[right]) for left, right in earlier.pairs if {left, right} <= renamed.keys()]
    pairs += find_pairs([name for name in names if not any(name in pair for pair in pairs)])
    roles = {role: [renamed[name] for name in members if name in renamed] for role, members in earlier.roles.items()}
    category = earlier.category if renamed else None
    return {"pairs": pairs, "roles": roles, "root": renamed.get(earlier.root or ""), "category": category}


def _why_it_cannot_train() -> str | None:
    try:
        require_train_extra("Training", "accelerate", then="Then start the app again")
    except AlulaError as error:
        return str(error)
    return None
