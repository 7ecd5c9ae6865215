// Where each of a bird's keypoints belongs. The bird faces left, so its near side is its left.

import { prepare, theme } from "../../report/assets/canvas.js";
import { $ } from "../../report/assets/dom.js";
import { paintChosen } from "./stage.js";

const SIZE = { width: 206, height: 160 };
const SHAPES = [
  ["#2b3747", "M92 58 Q104 24 142 8 Q138 46 116 72 Z"], // the far wing, raised
  [
    "#46566b",
    "M34 46 Q40 28 56 28 Q72 28 78 46 Q108 58 142 90 L198 112 L194 122 L136 106 Q108 122 80 110 Q48 96 46 66 Q38 62 34 54 Z",
  ],
  ["#8796a9", "M34 45 L10 52 L34 55 Z"],
  ["#5d6f87", "M72 64 Q104 58 150 102 Q100 106 76 86 Q66 74 72 64 Z"],
];
const LEGS = "M92 113 L82 146 M70 149 L82 146 L92 149 M114 113 L110 143 M99 146 L110 143 L120 146";

// For each keypoint: its place, that of its right twin if it has one, and what it is.
const POINTS = {
  bill_tip: [[10, 52], "The tip of the upper bill."],
  beak: [[22, 51], "The middle of the bill."],
  bill_base: [[34, 50], "Where the bill meets the head."],
  forehead: [[39, 37], "Above the bill, in front of the eyes."],
  crown: [[56, 28], "The top of the head."],
  eye: [[50, 45], [57, 40], "The middle of the eye. Hide it if the head covers it."],
  nape: [[77, 45], "The back of the neck."],
  throat: [[45, 65], "The front of the neck, under the bill."],
  breast: [[56, 90], "The middle of the chest."],
  belly: [[80, 106], "The middle of the underside, in front of the legs."],
  back: [[104, 61], "The middle of the back, between the wings."],
  wing: [[102, 82], [116, 44], "The middle of the wing, folded or spread."],
  wingtip: [[150, 102], [142, 8], "The tip of the longest flight feather."],
  shin: [[92, 115], [114, 114], "The top of the leg, where it leaves the feathers."],
  leg: [[87, 130], [112, 128], "The middle of the bare leg."],
  foot: [[82, 146], [110, 143], "Where the toes meet."],
  tail_base: [[144, 92], "Where the tail leaves the body."],
  tail: [[170, 108], "The middle of the tail."],
  tail_tip: [[196, 117], "The end of the tail."],
};

function describe(name = "") {
  const [, side, part] = name.match(/^(?:(left|right)_)?(.*)$/s);
  const entry = Object.hasOwn(POINTS, part) ? POINTS[part] : null;
  if (!entry || Boolean(side) !== (entry.length === 3)) return null;
  return { xy: entry[side === "right" ? 1 : 0], text: entry.at(-1) + (side ? ` The bird's own ${side}.` : "") };
}

/** Shown for a skeleton that is mostly a bird's. */
export function showDiagram(names, chosen) {
  const known = names.map((name) => describe(name)).filter(Boolean);
  $("#diagram").hidden = known.length < 10;
  if ($("#diagram").hidden) return;
  const { pen, width, height } = prepare($("#diagram canvas"));
  pen.translate((width - SIZE.width) / 2, (height - SIZE.height) / 2);
  Object.assign(pen, { strokeStyle: "#8796a9", lineWidth: 2.5 }).stroke(new Path2D(LEGS));
  for (const [fillStyle, outline] of SHAPES) Object.assign(pen, { fillStyle }).fill(new Path2D(outline));
  pen.fillStyle = theme("text");
  for (const { xy } of known) pen.fillRect(xy[0] - 1, xy[1] - 1, 3, 3);
  const point = describe(chosen);
  if (point) paintChosen(pen, { left: 0, top: 0, scale: 1 }, point.xy, "");
  $("#diagram figcaption").textContent = point?.text ?? "Choose a keypoint to see where it belongs.";
}
