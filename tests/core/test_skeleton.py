import numpy as np
import pytest

from alula import AlulaError, load_skeleton
from alula.core.skeleton import builtin_skeletons, find_pairs


@pytest.mark.parametrize(
    "pair",
    [
        ("left_eye", "right_eye"),
        ("Eye_Left", "Eye_Right"),
        ("leftear", "rightear"),
        ("L_wing", "R_wing"),
        ("forelegL1", "forelegR1"),
        ("lEar", "rEar"),
    ],
)
def test_pairs_are_found_from_names(pair):
    assert find_pairs(["tail", pair[1], "leg", pair[0]]) == [pair]


@pytest.mark.parametrize("name", builtin_skeletons())
def test_mirroring_a_builtin_skeleton_keeps_its_bones(name):
    skeleton = load_skeleton(name)
    order, edges = skeleton.flip_order, skeleton.edge_indices
    assert (order[order] == np.arange(len(skeleton))).all()
    assert set(map(frozenset, order[edges].tolist())) == set(map(frozenset, edges.tolist()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("names: [a, a]", "repeat"), ("names: [a, b]\npairs: [[a, c]]", "not among"), ("keypoints: [a]", "names")],
)
def test_a_faulty_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(AlulaError, match=f"mine.yaml.*{cause}"):
        load_skeleton(tmp_path / "mine.yaml")
