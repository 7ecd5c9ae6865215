"""Imported ViTPose against transformers, with the same random weights."""

import cv2
import numpy as np
import pytest
import torch
from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation
from transformers.models.vitpose.image_processing_pil_vitpose import VitPoseImageProcessorPil

from alula import AlulaError, load_skeleton
from alula.runtime import importing
from alula.runtime.card import read_card
from alula.runtime.estimator import Estimator
from alula.runtime.folder import find_model
from alula.runtime.importing import import_model
from alula.runtime.pytorch.weights import load_network

# As the published models spell them.
LABELS = [name.title().replace("Left_", "L_").replace("Right_", "R_") for name in load_skeleton("coco").names]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ALULA_CACHE", str(tmp_path / "cache"))


def save_peer(folder, simple=True, labels=LABELS, **backbone):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "out_indices": [3]}
    config = VitPoseConfig(
        backbone_config=VitPoseBackboneConfig(**sizes | backbone),
        use_simple_decoder=simple,
        id2label=dict(enumerate(labels)),
    )
    peer = VitPoseForPoseEstimation(config).eval().requires_grad_(False)
    for name, parameter in peer.named_parameters():
        parameter += 0.03 * torch.randn_like(parameter)
        if "deconv" in name:  # unrelated taps would draw a checkerboard, with no peak to decode
            taps = torch.tensor([1.0, 3, 3, 1]) / 3
            parameter.copy_(parameter[..., :1, :1] * taps[:, None] * taps + 0.01 * parameter)
    peer.head.conv.weight *= 0.2
    peer.head.conv.bias += 0.5
    peer.save_pretrained(folder)
    processor = VitPoseImageProcessorPil(image_mean=[0.4, 0.5, 0.6])
    processor.save_pretrained(folder)
    return peer, processor


@pytest.mark.parametrize(
    "options", [{}, {"simple": False}, {"num_experts": 3, "part_features": 8}, {"out_indices": [2]}], ids=str
)
def test_equals_transformers_from_photo_to_keypoints(options, tmp_path):
    peer, processor = save_peer(tmp_path / "peer", **options)
    folder = import_model(tmp_path / "peer", tmp_path / "ours")
    assert read_card(folder).skeleton == load_skeleton("coco")

    image = cv2.resize(np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8), (400, 400))
    boxes = np.array([[100.5, 80.25, 300, 310], [150, 120, 230, 260]])
    sized = [np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()]
    inputs = processor(image, boxes=sized, return_tensors="pt").pixel_values
    outputs = peer(inputs, dataset_index=torch.zeros(2, dtype=torch.long))
    theirs = processor.post_process_pose_estimation(outputs, boxes=sized)[0]

    torch.testing.assert_close(load_network(folder)(inputs), outputs.heatmaps, rtol=0, atol=1e-4)
    keypoints, confidence = Estimator(folder, "cpu", "f32").estimate(image, boxes)
    np.testing.assert_allclose(keypoints, np.stack([pose["keypoints"] for pose in theirs]), rtol=0, atol=0.1)
    np.testing.assert_allclose(confidence, np.stack([pose["scores"] for pose in theirs]).clip(0, 1), atol=1e-3)


def test_an_expert_is_never_paired_with_another_head(tmp_path):
    save_peer(tmp_path / "peer", labels=["snout", "tail"], num_experts=6, part_features=8)
    with pytest.raises(AlulaError, match="which expert"):
        import_model(tmp_path / "peer", tmp_path / "ours")


def test_a_hub_id_is_imported_once(tmp_path, monkeypatch):
    save_peer(tmp_path / "peer", labels=["left_ear", "right_ear"])
    downloads = []
    monkeypatch.setattr(importing, "fetch", lambda name, _: downloads.append(name) or tmp_path / "peer")
    for _ in range(2):
        assert read_card(find_model("someone/vitpose")).skeleton.pairs == [("left_ear", "right_ear")]
    assert downloads == ["someone/vitpose"]


def test_other_folders_are_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "detr"}')
    with pytest.raises(AlulaError, match="not a Hugging Face ViTPose"):
        import_model(tmp_path, tmp_path / "ours")
