"""Other tools' pose models as model folders of ours."""

from pathlib import Path

from alula.core.extras import require_train_extra

require_train_extra("Importing a model")

import torch
from torch import nn

from alula.core.arguments import as_path
from alula.core.errors import AlulaError
from alula.core.ownership import OutputFolder, staged
from alula.core.settings import validate
from alula.core.skeleton import CARD, Skeleton, load_skeleton
from alula.runtime.card import GRAPH, WEIGHTS, Card
from alula.runtime.hub import fetch, is_hub_id
from alula.runtime.importing.foreign import ANIMAL_KINGDOM, ForeignModel, keep_outputs
from alula.runtime.importing.huggingface import read_vitpose
from alula.runtime.importing.mmpose import read_mmpose
from alula.runtime.pytorch.weights import build_network, save_model


def import_model(
    source: str | Path,
    out: str | Path,
    arch: str | None = None,
    skeleton: str | Path | Skeleton | None = None,
    config: str | Path | None = None,
) -> Path:
    """Turn another tool's pose model into a model folder. Neither a checkpoint nor a config is executed.

    Args:
        source: A checkpoint of MMPose or of the original ViTPose, or a Hugging Face ViTPose folder or hub id.
        out: The model folder to write. It may hold other files, but no model.
        arch: The architecture that it must have. It is recognised without this.
        skeleton: A name, file or `Skeleton`. Needed where the source does not name its keypoints.
        config: An MMPose config, for a checkpoint that holds none.

    Returns:
        `out`. The description in its card lists anything that had to be assumed.

    Raises:
        AlulaError: If the source is of a kind that would not give the same keypoints, or if `out` holds a model or
            another file that would be replaced.
    """
    out, name = as_path(out, "out"), as_path(source, "source").name
    files = OutputFolder(out)
    if (out / CARD).exists() or any(out.glob("*.safetensors")):
        raise AlulaError(f"{out}: already holds a model. Choose another folder")
    files.require_free([WEIGHTS, GRAPH, CARD])
    wanted = None if skeleton is None else load_skeleton(skeleton)
    try:
        model = _read(source, as_path(config, "config") if config else None, wanted)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        if isinstance(error, AlulaError):
            raise
        raise AlulaError(f"{source}: not laid out as a model that can be imported: {error!r}") from error
    if arch not in (None, model.architecture):
        raise AlulaError(f"{source}: its weights are those of {model.architecture}, not {arch}")
    fields = {
        "architecture": model.architecture,
        "options": model.options,
        "skeleton": _match_skeleton(model, wanted, source),
        "description": " ".join([f"Imported from {name}.", *model.notes]),
        "licence": "That of the imported weights",
    }
    card = validate(Card, fields | model.settings, source)
    net = _filled_network(model, card, source)
    with staged(files, last=CARD) as aside:
        save_model(net, card, aside)
    return out


def _read(source: str | Path, config: Path | None, wanted: Skeleton | None) -> ForeignModel:
    path = Path(source)
    if path.is_file() and path.suffix.lower() not in (".safetensors", ".json"):
        return read_mmpose(path, config, wanted)
    if path.exists():
        return read_vitpose(path if path.is_dir() else path.parent, source)
    if is_hub_id(source) and path.suffix not in (".pth", ".pt"):
        return read_vitpose(fetch(source, "or give the path of a folder that holds the model"), source)
    raise AlulaError(f"{source}: no such file or folder")


def _match_skeleton(model: ForeignModel, wanted: Skeleton | None, source: object) -> Skeleton:
    """Keypoints match by name. New names, or a source without names, go by position."""
    keypoints = len(model.tensors["head.bias"])
    skeleton = model.skeleton if wanted is None else wanted
    own = model.skeleton
    if own and own.category and own.name == ANIMAL_KINGDOM and wanted == load_skeleton(ANIMAL_KINGDOM):
        skeleton = own  # naming the keypoints does not make a fish a bird
    if skeleton is None:
        raise AlulaError(f"{source}: does not name its {keypoints} keypoints. Give them with --skeleton")
    found = model.skeleton.indices(skeleton.names).tolist() if model.skeleton and model.named else [-1]
    if min(found) >= 0:
        keep_outputs(model.tensors, found)
    elif len(skeleton) != keypoints:
        raise AlulaError(f"{source}: has {keypoints} keypoints, and the skeleton {skeleton.name!r} has {len(skeleton)}")
    elif any(index not in (-1, place) for place, index in enumerate(found)):
        missing = [name for name, index in zip(skeleton.names, found, strict=True) if index < 0]
        raise AlulaError(f"{source}: orders its keypoints unlike the skeleton, and has none named {missing}")
    return skeleton


def _filled_network(model: ForeignModel, card: Card, source: object) -> nn.Module:
    with torch.device("meta"):  # nothing is allocated for a file that does not fit
        net = build_network(card)
    expected = net.state_dict()
    # Batch counters do not affect the output, and old files lack them.
    tensors = {name: torch.tensor(0) for name in expected if name.endswith("num_batches_tracked")} | model.tensors
    shapes, needed = ({(name, tensor.shape) for name, tensor in each.items()} for each in (tensors, expected))
    if odd := sorted({name for name, _ in shapes ^ needed}):
        raise AlulaError(f"{source}: {len(odd)} tensors do not fit {card.architecture}, such as {', '.join(odd[:3])}")
    net.load_state_dict({name: tensor.to(expected[name].dtype) for name, tensor in tensors.items()}, assign=True)
    return net
