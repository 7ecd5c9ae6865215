"""The importer on files laid out like MMPose's. benchmarks/parity.py checks its numbers against MMPose itself."""

import collections
import os

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from alula import AlulaError, Skeleton, build, load_skeleton
from alula.cli import app
from alula.runtime.card import read_card
from alula.runtime.importing import _read, import_model
from alula.runtime.importing.checkpoint import read_checkpoint
from alula.runtime.importing.mmpose import _VIT_HEADS
from alula.runtime.pytorch.graphs import load_graph
from alula.runtime.pytorch.weights import load_network

CONFIG = """
import os
os.mkdir({trap!r})
codec = dict(type='UDPHeatmap', input_size=(64, 96), sigma=os.mkdir({trap!r}))
model = dict(
    data_preprocessor=dict(mean=[10, 20, 30], std=[50, 60, 70], bgr_to_rgb=True),
    head=dict(decoder=codec),
    test_cfg=dict(flip_test=True, shift_heatmap=False))
pipeline = [dict(type='GetBBoxCenterScale', padding=1.1), dict(input_size=codec['input_size'])]
test_dataloader = dict(dataset=dict(pipeline=pipeline))
"""
NAMES = {
    "dataset_name": "fish",
    "keypoint_id2name": {0: "snout", 1: "right_fin", 2: "left_fin"},
    "flip_indices": [0, 2, 1],
    "skeleton_links": [(0, 1), (0, 2)],
    "sigmas": np.ones(3),
}


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def state_of(keypoints=3, head="head"):
    torch.manual_seed(0)
    net = build("hrnet-w32", keypoints, width=8, modules=[1, 2, 1], blocks=1)
    return {name.replace("head.", f"{head}.final_layer."): tensor for name, tensor in net.state_dict().items()}


@pytest.fixture
def save(tmp_path):
    def write(state=None, name="model.pth", edit=("", ""), **meta):
        meta = {"cfg": CONFIG.format(trap=str(tmp_path / "trap")).replace(*edit), "dataset_meta": NAMES, **meta}
        torch.save({"meta": meta, "state_dict": state or state_of(), "log": Trap(tmp_path / "trap")}, tmp_path / name)
        return tmp_path / name

    yield write
    assert not (tmp_path / "trap").exists()


@pytest.mark.parametrize(("zipped", "protocol"), [(True, 2), (False, 2), (True, 4)])
def test_reads_what_torch_saved_without_running_it(zipped, protocol, tmp_path):
    shared = torch.arange(24.0).view(4, 6)
    state = collections.OrderedDict(view=shared[1:, ::2].T, half=shared.half(), count=torch.tensor(7))
    state["parameter"] = torch.nn.Parameter(shared.bfloat16())
    meta = {"epoch": 3, "cfg": "é", "rates": [0.5, None, True]}
    logs = [Trap(tmp_path / "trap"), np.arange(3), np.float32(1), collections.deque([1]), {1, 2}, 2**70, b"\xff"]
    content = {"meta": meta, "logs": logs, "optimizer": {0: torch.ones(5).double()}, "state_dict": state}
    torch.save(content, tmp_path / "a.pth", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)

    tensors, found = read_checkpoint(tmp_path / "a.pth")
    torch.testing.assert_close(tensors, state, rtol=0, atol=0)
    assert found == meta
    assert not (tmp_path / "trap").exists()

    whole = (tmp_path / "a.pth").read_bytes()
    for length in range(0, len(whole) - 1, 37):
        (tmp_path / "cut.pth").write_bytes(whole[:length])
        with pytest.raises(AlulaError, match=r"cut\.pth: not a whole"):
            read_checkpoint(tmp_path / "cut.pth")


def test_everything_is_read_from_the_checkpoint(save, tmp_path):
    result = CliRunner().invoke(app, ["import", str(save()), "-o", str(tmp_path / "out")])
    assert "hrnet-w32, 96x64 input, 3 keypoints (fish)" in result.output
    card = read_card(tmp_path / "out")
    assert (card.decoder, card.flip_test, card.preprocessing.alignment) == ("dark", True, "udp")
    assert (card.preprocessing.padding, card.preprocessing.mean[0]) == (1.1, 10 / 255)
    assert card.skeleton.pairs == [("left_fin", "right_fin")]
    loaded = load_network(tmp_path / "out").state_dict()
    torch.testing.assert_close(list(loaded.values()), list(state_of().values()), rtol=0, atol=0)


def test_a_network_trained_on_bgr_takes_rgb(save, tmp_path):
    rgb = load_graph(import_model(save(), tmp_path / "rgb"), False).heatmaps
    bgr = load_graph(import_model(save(edit=("to_rgb=True", "to_rgb=False")), tmp_path / "bgr"), False).heatmaps
    crops = torch.randint(256, (1, 96, 64, 3), dtype=torch.uint8)
    torch.testing.assert_close(bgr(crops), rgb(crops.flip(3)), rtol=0, atol=1e-8)
    assert not torch.allclose(bgr(crops), rgb(crops), rtol=0, atol=1e-7)


def test_a_given_skeleton_matches_by_name(save, tmp_path):
    folder = import_model(save(), tmp_path / "out", skeleton=Skeleton(names=["Left fin", "snout"]))
    assert load_network(folder).head.weight.equal(state_of()["head.final_layer.weight"][[2, 0]])
    with pytest.raises(AlulaError, match=r"orders its keypoints unlike.*nose"):
        import_model(save(), tmp_path / "other", skeleton=Skeleton(names=["nose", "left_fin", "right_fin"]))


def test_a_stock_skeleton_needs_its_keypoints_as_well_as_its_name(save, tmp_path):
    crowdpose = load_skeleton("crowdpose")
    respelled = ["top_head" if name == "head" else name for name in crowdpose.names]
    own = [f"point{index}" for index in range(14)]
    for folder, names, expected in (("stock", respelled, crowdpose.names), ("own", own, own)):
        meta = {"dataset_name": "crowdpose", "keypoint_id2name": dict(enumerate(names)), "flip_indices": [*range(14)]}
        model = import_model(save(state_of(14), dataset_meta=meta), tmp_path / folder)
        assert read_card(model).skeleton.names == expected


def test_an_old_file_without_notes_is_read_by_its_name(save, tmp_path):
    path = tmp_path / "hrnet_w32_coco_384x288_dark-307dafc2.pth"
    torch.save(state_of(17, "keypoint_head"), path, _use_new_zipfile_serialization=False)
    card = read_card(import_model(path, tmp_path / "out"))
    assert (card.skeleton, card.decoder) == (load_skeleton("coco"), "dark-classic")
    assert "384x288 input and MSRAHeatmap are assumed" in card.description

    (tmp_path / "config.py").write_text(CONFIG.format(trap=str(tmp_path / "trap")))
    assert read_card(import_model(path, tmp_path / "set", config=tmp_path / "config.py")).preprocessing.height == 96
    with pytest.raises(AlulaError, match="does not name its 17 keypoints"):
        import_model(path.rename(tmp_path / "hrnet_w32_ap10k_256x256.pth"), tmp_path / "other")


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (("sigma=", "heatmap_type='combined', sigma="), {}, "only Gaussian"),
        (("UDPHeatmap", "MegviiHeatmap"), {}, "only Gaussian"),
        (("head=", "backbone=dict(style='caffe'), head="), {}, "style='pytorch'"),
        (("(64, 96)", "(64, 90000)"), {}, "height"),
        (("import os", "import ("), {}, "config cannot be read"),
        (("(64, 96)", "size()"), {}, "not laid out"),
        (("", ""), {"arch": "resnet-50"}, "those of hrnet-w32, not resnet-50"),
        (("", ""), {"skeleton": "coco"}, "has 3 keypoints"),
    ],
)
def test_what_would_come_out_wrong_is_refused(edit, options, message, save, tmp_path):
    with pytest.raises(AlulaError, match=rf"model\.pth: .*{message}"):
        import_model(save(edit=edit), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_weights_that_do_not_fit_are_refused(save, tmp_path):
    state = state_of()
    with pytest.raises(AlulaError, match="no heatmap head"):
        import_model(save({name: tensor for name, tensor in state.items() if "head" not in name}), tmp_path / "out")
    with pytest.raises(AlulaError, match=r"do not fit hrnet-w32, such as head\.cls_x"):
        import_model(save(state | {"head.cls_x.weight": torch.ones(3)}), tmp_path / "out")
    with pytest.raises(AlulaError, match="no such file"):
        import_model("checkpoints/missing.pth", tmp_path / "out")


def test_a_model_is_never_overwritten(save, tmp_path):
    import_model(save(), tmp_path / "out")
    with pytest.raises(AlulaError, match="already holds a model"):
        import_model(save(), tmp_path / "out")


def test_a_users_file_is_never_overwritten(save, tmp_path):
    (tmp_path / "model.graph.onnx").write_text("mine")
    with pytest.raises(AlulaError, match=r"model\.graph\.onnx: was not written by Alula"):
        import_model(save(), tmp_path)
    assert (tmp_path / "model.graph.onnx").read_text() == "mine" and not (tmp_path / "card.json").exists()


def test_a_config_that_leaves_the_codec_to_its_base_is_refused(save, tmp_path):
    (tmp_path / "child.py").write_text("_base_ = ['parent.py']")
    with pytest.raises(AlulaError, match=r"child\.py: states no input size"):
        import_model(save(), tmp_path / "out", config=tmp_path / "child.py")


@pytest.mark.parametrize("part", ["P1", "P2", "P3_amphibian", "P3_bird", "P3_fish", "P3_mammal", "P3_reptile"])
def test_of_animal_kingdoms_checkpoints_only_one_is_of_birds(part, save, tmp_path):
    by_name = save(state_of(23), f"td-hm_hrnet-w32_8xb32-300e_animalkingdom_{part}-256x256.pth", dataset_meta={})
    config = f"train_dataloader = dict(dataset=dict(ann_file='annotations/ak_{part}/train.json'))"
    by_config = save(state_of(23), edit=("import os", config), dataset_meta={"dataset_name": "Animal Kingdom"})
    for path in (by_name, by_config):
        skeleton = _read(path, None, None).skeleton
        assert skeleton.category == (part[3:] or None)
        assert (skeleton.prior is not None) == skeleton.wing_mask.any() == (part == "P3_bird")


def test_naming_animal_kingdoms_keypoints_does_not_make_a_fish_a_bird(save, tmp_path):
    path = save(state_of(23), "animalkingdom_P3_fish.pth", dataset_meta={})
    assert read_card(import_model(path, tmp_path / "out", skeleton="animal-kingdom")).skeleton.category == "fish"


def original_vitpose(simple=False, experts=0):
    """A tiny network, and its weights as ViTPose's repository lays them out. It is the last expert, or else COCO's."""
    torch.manual_seed(0)
    net = build("vitpose-b", 17, width=24, depth=1, heads=2, simple=simple)
    state = {}
    for name, tensor in net.state_dict().items():
        name = name.replace("backbone.norm", "backbone.last_norm").replace("head.", "keypoint_head.final_layer.")
        state[name.replace("neck.deconv", "keypoint_head.deconv_layers")] = tensor
    shift = torch.randn(1, 1, 24)
    state["backbone.pos_embed"] = torch.cat([shift, state["backbone.pos_embed"] - shift], 1)
    if experts:
        for kind in ("weight", "bias"):
            shared, own = state[f"backbone.blocks.0.mlp.fc2.{kind}"].split([16, 8])
            state[f"backbone.blocks.0.mlp.fc2.{kind}"] = shared
            for expert in range(experts):
                state[f"backbone.blocks.0.mlp.experts.{expert}.{kind}"] = own * (expert == experts - 1)
        for name in [name for name in state if name.startswith("keypoint_head") and experts > 1]:
            state[name.replace("keypoint_head", f"associate_keypoint_heads.{experts - 2}")] = state[name]
            state[name] = torch.zeros_like(state[name])
    return net.state_dict(), state


@pytest.mark.parametrize(
    ("options", "skeleton"),
    [({}, None), ({"simple": True}, None), ({"experts": 1}, None), ({"experts": 4}, "ap10k")],
)
def test_vitposes_own_checkpoints_give_the_same_network(options, skeleton, tmp_path, monkeypatch):
    monkeypatch.setitem(_VIT_HEADS, 24, 2)
    expected, state = original_vitpose(**options)
    torch.save({"state_dict": state}, tmp_path / "vitpose.pth")
    wanted = skeleton and Skeleton(name=skeleton, names=[f"point{index}" for index in range(17)])
    folder = import_model(tmp_path / "vitpose.pth", tmp_path / "out", skeleton=wanted)
    torch.testing.assert_close(load_network(folder).state_dict(), expected)
    card = read_card(folder)
    assert (card.skeleton.name, card.decoder) == (("ap10k", "quarter") if skeleton else ("coco", "dark"))


def test_vitposes_animals_are_not_taken_for_people(tmp_path, monkeypatch):
    monkeypatch.setitem(_VIT_HEADS, 24, 2)
    torch.save({"state_dict": original_vitpose()[1]}, tmp_path / "ap10k.pth")
    with pytest.raises(AlulaError, match="does not name its 17 keypoints"):
        import_model(tmp_path / "ap10k.pth", tmp_path / "out")
