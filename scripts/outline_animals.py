"""Give each animal in a COCO file an outline by SAM 2.1, so that training can paste it and knows its true extent.

With --detect, DETR first looks for animals that the file lacks. In a photo without labels, its sure boxes become
animals, and a photo in which it finds none is left out. Its other boxes become crowds, which training ignores.
The new boxes and all outlines are model-labelled. It takes a GPU, or about a second an animal.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import Sam2Config, Sam2Model

from alula.core.boxes import box_iou, box_sizes, boxes_around, nesting
from alula.core.crops import Preprocessing, crop_transforms, cut_crop, to_crop, to_image
from alula.detection.detector import HubDetector
from alula.formats.assemble import corner_boxes
from alula.media.images import read_image
from alula.nn.graph import Normalise
from alula.training.loop import has_bf16

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
AROUND_ANIMAL = Preprocessing(width=512, height=512, padding=1.3)  # half of SAM's own size, for a quarter of the time
SURE, POSSIBLE = 0.93, 0.5  # DETR's scores
ENLARGED = 1.15  # times, for a photo without labels
SAME_ANIMAL = 0.45  # IoU
NESTED = 0.8  # from this share of one box in another, it may be a part or a group
SMALLEST = 24  # pixels
LEAST_QUALITY, LEAST_IOU, LEAST_POINTS_INSIDE = 0.7, 0.65, 0.7  # for an outline to be kept
JOINT_MARGIN = 0.1  # of a box around joints, by which the body reaches past it


def crops(paths: list[Path], transforms: np.ndarray, spec: Preprocessing) -> DataLoader:
    def cut(rows: list[int]) -> torch.Tensor:
        return torch.from_numpy(np.stack([cut_crop(read_image(paths[row]), transforms[row], spec) for row in rows]))

    on_gpu = DEVICE == "cuda"
    return DataLoader(range(len(paths)), 32 if on_gpu else 2, collate_fn=cut, num_workers=4 * on_gpu)


def normalised(batch: torch.Tensor) -> torch.Tensor:
    return Normalise(AROUND_ANIMAL.mean, AROUND_ANIMAL.std).to(DEVICE)(batch.to(DEVICE).permute(0, 3, 1, 2))


def coco_box(box: np.ndarray) -> list[float]:
    return np.concatenate([box[:2], box_sizes(box)]).round(1).tolist()


def detect(data: dict, folder: Path, name: str, category: str) -> None:
    detr, labelled, kept = HubDetector(name, category), defaultdict(list), []
    for animal in data["annotations"]:
        labelled[animal["image_id"]].append(animal["bbox"])
    for image in data["images"]:
        known, is_unlabelled = corner_boxes(labelled[image["id"]]), image.pop("unlabelled", False)
        if not (is_unlabelled or len(known)):
            kept.append(image)
            continue
        photo = read_image(folder / image["file_name"])
        side = np.sqrt(photo.shape[0] * photo.shape[1]) * (ENLARGED if is_unlabelled else 1)
        found = detr.detect(photo, round(side), POSSIBLE)
        found = found.select(found.score >= POSSIBLE)
        if is_unlabelled and found.score.max(initial=0) < SURE:
            continue
        kept.append(image)
        for row in np.argsort(-found.score):
            box = found.boxes[row].clip(0)
            if not (box_iou(box[None], known) > SAME_ANIMAL).any():
                is_animal = is_unlabelled and found.score[row] >= SURE and not (nesting(box, known) > NESTED).any()
                known = np.vstack([known, box])
                animal = {"image_id": image["id"], "category_id": 1, "bbox": coco_box(box)}
                data["annotations"].append(animal | {"iscrowd": int(not is_animal)})
    data["images"] = kept


def load_sam(name: str) -> Sam2Model:
    config, side = Sam2Config.from_pretrained(name), AROUND_ANIMAL.width
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
    return Sam2Model.from_pretrained(name, config=config).to(DEVICE).eval()


def outline(data: dict, folder: Path, name: str, around_joints: bool) -> None:
    sam, images = load_sam(name), {image["id"]: image for image in data["images"]}
    animals = [each for each in data["annotations"] if not each.get("iscrowd") and max(each["bbox"][2:]) >= SMALLEST]
    boxes = corner_boxes([animal["bbox"] for animal in animals])
    limits = np.array([[images[each["image_id"]][side] - 1 for side in ("width", "height") * 2] for each in animals])
    boxes = (boxes + around_joints * JOINT_MARGIN * box_sizes(boxes).max(1)[:, None] * [-1, -1, 1, 1]).clip(0, limits)
    transforms = crop_transforms(boxes, AROUND_ANIMAL)
    prompts = torch.from_numpy(to_crop(boxes.reshape(-1, 2, 2), transforms).reshape(-1, 1, 4)).float().to(DEVICE)
    row = 0
    for batch in crops([folder / images[each["image_id"]]["file_name"] for each in animals], transforms, AROUND_ANIMAL):
        outputs = sam(normalised(batch), input_boxes=prompts[row : row + len(batch)], multimask_output=False)
        masks = torch.nn.functional.interpolate(outputs.pred_masks[:, 0].float(), batch.shape[1:3], mode="bilinear") > 0
        for mask, quality in zip(masks[:, 0].byte().cpu().numpy(), outputs.iou_scores.flatten().tolist(), strict=True):
            animal, box = animals[row], boxes[row]
            polygons = [to_image(each[None], transforms[row][None])[0].clip(0, limits[row, :2]) for each in trace(mask)]
            if polygons and quality >= LEAST_QUALITY and holds_keypoints(mask, animal, transforms[row]):
                extent = boxes_around(np.concatenate(polygons))
                if box_iou(extent[None], box[None])[0, 0] >= LEAST_IOU - 0.15 * around_joints:
                    animal["segmentation"], box = [each.round(1).ravel().tolist() for each in polygons], extent
            if around_joints:
                animal["bbox"] = coco_box(box)
            row += 1


def trace(mask: np.ndarray) -> list[np.ndarray]:
    """The mask's polygons, less its specks."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = [cv2.contourArea(each) for each in contours]
    large = [each for each, area in zip(contours, areas, strict=True) if area > max(0.004 * max(areas), 20)]
    return [polygon for each in large if len(polygon := cv2.approxPolyDP(each, 1.3, True)[:, 0].astype(float)) >= 3]


def holds_keypoints(mask: np.ndarray, animal: dict, transform: np.ndarray) -> bool:
    triples = np.reshape(animal.get("keypoints", []), (-1, 3))
    x, y = to_crop(triples[None, triples[:, 2] == 2, :2], transform[None])[0].clip(0, len(mask) - 1).astype(int).T
    return not len(x) or cv2.dilate(mask, np.ones((15, 15), np.uint8))[y, x].mean() >= LEAST_POINTS_INSIDE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("out", type=Path, help="a file in the same folder")
    parser.add_argument("--detect", metavar="CLASS", help="bird or person, for instance")
    parser.add_argument("--around-joints", action="store_true", help="the boxes enclose only joints: replace them")
    parser.add_argument("--no-outlines", action="store_true", help="only detect")
    parser.add_argument("--sam", default="facebook/sam2.1-hiera-tiny")
    parser.add_argument("--detr", default="facebook/detr-resnet-50")
    args = parser.parse_args()
    data = json.loads(args.labels.read_text(encoding="utf-8"))
    with torch.no_grad(), torch.autocast(DEVICE, enabled=has_bf16(torch.device(DEVICE))):
        if args.detect:
            detect(data, args.labels.parent, args.detr, args.detect)
        if not args.no_outlines:
            outline(data, args.labels.parent, args.sam, args.around_joints)
    for number, animal in enumerate(data["annotations"], 1):
        animal["id"] = number
    args.out.write_text(json.dumps(data, separators=(",", ":")), encoding="utf-8")
    animals = [animal for animal in data["annotations"] if not animal.get("iscrowd")]
    outlined = sum("segmentation" in animal for animal in animals)
    print(f"{args.out}: {len(data['images'])} photos, {len(animals)} animals, {outlined} with an outline")


if __name__ == "__main__":
    main()
