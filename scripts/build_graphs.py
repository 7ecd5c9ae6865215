"""Make again the ONNX graphs that the package ships. Run it after changing a network, or a bundled model."""

from alula.detection.detector import DEFAULT_DETECTOR, DEFAULT_GRAPH, HubDetector
from alula.nn.finder import Finder
from alula.runtime.card import read_card
from alula.runtime.folder import bundled_models, find_model
from alula.runtime.graph_file import pose_graph_file
from alula.runtime.migration import FINDER_TEMPLATE, TEMPLATE_SIDES, pose_template, template_card
from alula.runtime.pytorch.tracing import trace_finder, trace_pose
from alula.runtime.pytorch.weights import build_network, make_pose_graph


def main() -> None:
    for folder in map(find_model, bundled_models()):
        pose_graph_file(folder, read_card(folder)).write(make_pose_graph(folder))
    DEFAULT_GRAPH.write_bytes(HubDetector(DEFAULT_DETECTOR, "bird", "cpu").make_graph())
    FINDER_TEMPLATE.write_bytes(trace_finder(Finder()).SerializeToString())
    for side in TEMPLATE_SIDES:
        card = template_card(read_card(find_model("bird")), side)
        bare = trace_pose(build_network(card), card)
        for output in bare.graph.output:
            output.type.tensor_type.shape.dim[1].dim_param = "keypoints"  # a template serves any skeleton
        pose_template(side).write_bytes(bare.SerializeToString())


if __name__ == "__main__":
    main()
