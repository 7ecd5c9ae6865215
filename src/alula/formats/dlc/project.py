"""Which tables and columns of a folder count: those that DeepLabCut or Lightning Pose would train on."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alula.core.errors import AlulaError
from alula.core.labels import UNIQUE, Labels
from alula.core.settings import read_settings
from alula.core.skeleton import skeleton_for
from alula.formats.dlc.config import Config, read_config
from alula.formats.dlc.layout import COLLECTED, CONFIG, LABELED, OWN_ENDING, OWN_SCORER, TRACKED, project_of
from alula.formats.dlc.reading import labels_of, noting_landmarks
from alula.formats.dlc.table import Column, Table, read_twins
from alula.formats.grouping import concatenate

_OWN_ENDINGS = (OWN_ENDING, OWN_ENDING + TRACKED, f"DLC_{OWN_SCORER}")  # the last is 0.2.0's
_HELD_OUT = ("_new", "_test")  # how Lightning Pose's data sets end the names of tables that are not trained on
_LIGHTNING_PROJECT = "project.yaml"
_EXAMPLES = 8

log = logging.getLogger(__name__)


def is_project(folder: Path) -> bool:
    """Whether `load_project` reads this folder."""
    return (folder / LABELED).is_dir() or bool(_label_tables(folder)) or bool(_own_predictions(folder))


def load_project(folder: Path, folders: Sequence[Path]) -> Labels:
    """The labels of a project or of one of its videos' folders, or the predictions that `save_dlc` put in a folder."""
    at_top, homes = _label_tables(folder), sorted(folder.glob(f"{LABELED}/[!.]*/"))
    if not at_top and not homes and (predictions := _own_predictions(folder)):
        parts = [labels_of(read_twins(twins), [*folders, folder.absolute().parent]) for twins in predictions]
        tracks = np.concatenate([part.track for part in parts])  # each video numbers its own
        return noting_landmarks(replace(concatenate(parts, folder), track=tracks), folder)
    around = project_of(folder / COLLECTED)
    config = read_config(around or folder)
    if around:
        tables = _scorers_tables([folder], config)
    elif COLLECTED in at_top or (at_top and not (config.scorer and any(map(_label_tables, homes)))):
        tables, config = _lightning_tables(folder, at_top), read_config(None)
    else:
        tables = _scorers_tables(_listed_folders(homes, config, folder), config)
    if not tables:
        raise AlulaError(f"{folder}: has no {LABELED}/*/{COLLECTED} file, so nothing has been labelled yet")
    tables = _listed_columns(tables, config, folder)
    labels = concatenate([labels_of(table, folders, config.animal_bodyparts) for table in tables], folder)
    names = labels.skeleton.names
    edges = [link for link in config.skeleton if len(link) == 2 and set(link) <= set(names)]
    return noting_landmarks(replace(labels, skeleton=skeleton_for(names, folder / CONFIG, edges=edges)), folder)


def _tables_by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """The CSV and H5 files of each name."""
    tables = defaultdict(list)
    for path in sorted(paths):
        if path.suffix.lower() in (".csv", ".h5"):
            tables[path.stem].append(path)
    return dict(tables)


def _label_tables(folder: Path) -> dict[str, list[Path]]:
    return _tables_by_stem(folder.glob(f"{COLLECTED}*"))


def _own_predictions(folder: Path) -> list[list[Path]]:
    return [twins for stem, twins in _tables_by_stem(folder.glob("[!.]*DLC_*")).items() if stem.endswith(_OWN_ENDINGS)]


def _listed_folders(homes: list[Path], config: Config, project: Path) -> list[Path]:
    """The folders of the videos in `video_sets`. Like DeepLabCut, it takes all if none of those has labels."""
    labelled = [home for home in homes if _label_tables(home)]
    stems = set(config.video_stems)
    # Windows and macOS find a folder whatever its case, and macOS stores accents in another form.
    loose = {_folded(stem) for stem in stems - {home.name for home in labelled}}
    listed = [home for home in labelled if home.name in stems or _folded(home.name) in loose]
    if not listed:
        return labelled
    left_out = [home.name for home in labelled if home not in listed]
    _say_left_out(project, f"folders whose videos are not among the video_sets of {CONFIG}", left_out)
    return listed


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _scorers_tables(homes: list[Path], config: Config) -> list[Table]:
    """Each folder's table by the project's scorer, who must be named both in its file name and in its header."""
    tables, left_out = [], []
    for home in homes:
        found = _label_tables(home)
        if not config.scorer and len(found) > 1:
            raise AlulaError(f"{home}: has the labels of several scorers; name one of the files")
        for stem, twins in found.items():
            if config.scorer and stem != f"{COLLECTED}_{config.scorer}":
                left_out.append(f"{home.name}/{twins[0].name}")
                continue
            table = read_twins(twins)
            if config.scorer and table.scorer not in ("", config.scorer):
                left_out.append(f"{home.name}/{table.path.name} (its header says {table.scorer})")
            else:
                tables.append(table)
    if left_out and not tables:
        raise AlulaError(
            f"{homes[0].parent}: has no labels by {config.scorer}, the scorer in {CONFIG}, only {_some(left_out)}; "
            "change the scorer, or name one of these files"
        )
    if left_out:
        _say_left_out(homes[0].parent, f"labels that are not by {config.scorer}, the scorer in {CONFIG}", left_out)
    return tables


def _listed_columns(tables: list[Table], config: Config, project: Path) -> list[Table]:
    """The tables without the bodyparts and individuals that the project no longer lists."""
    if not config.animal_bodyparts:
        return tables
    bodyparts, individuals = set(config.animal_bodyparts), {"", *config.individuals}

    def unlisted(column: Column) -> str | None:
        if column.individual == UNIQUE:
            return None if column.bodypart in config.uniquebodyparts else column.bodypart
        if config.multianimalproject and config.individuals and column.individual not in individuals:
            return column.individual
        return None if column.bodypart in bodyparts else column.bodypart

    left_out = [name for table in tables for column in table.columns if (name := unlisted(column))]
    kept = [
        replace(table, columns={column: values for column, values in table.columns.items() if not unlisted(column)})
        for table in tables
    ]
    if not any(table.columns for table in kept):
        raise AlulaError(f"{project}: {CONFIG} lists none of the labelled bodyparts or individuals: {_some(left_out)}")
    _say_left_out(project, f"bodyparts or individuals that {CONFIG} does not list", left_out)
    return [table for table in kept if table.columns]


def _lightning_tables(project: Path, found: dict[str, list[Path]]) -> list[Table]:
    """Lightning Pose keeps one table at the top of a project, or one for each camera."""
    settings = read_settings(project / _LIGHTNING_PROJECT) if (project / _LIGHTNING_PROJECT).is_file() else {}
    views = [f"{COLLECTED}_{view}" for view in settings.get("view_names") or []]
    stems = (
        [stem for stem in views if stem in found]
        or [stem for stem in found if stem == COLLECTED]
        or [stem for stem in found if not stem.endswith(_HELD_OUT)]
        or list(found)
    )
    tables = [read_twins(found[stem]) for stem in stems]
    if len({row for table in tables for row in table.rows}) < sum(len(table.rows) for table in tables):
        raise AlulaError(f"{project}: has several tables for the same images ({_some(stems)}); name one of the files")
    left_out = [twins[0].name for stem, twins in found.items() if stem not in stems]
    _say_left_out(project, "tables that Lightning Pose does not train on", left_out)
    return tables


def _say_left_out(source: Path, what: str, names: list[str]) -> None:
    if names:
        log.warning(f"{source}: left out {what}: {_some(names)}")


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_EXAMPLES]) + (f" and {len(names) - _EXAMPLES:,} more" if len(names) > _EXAMPLES else "")
