// The summary's columns in plain words: each one's group, name and value, or why it was not measured.
// A column is {column, unit, meaning}, from the data dictionary. A row holds only the cells that are not empty.

const UNLISTED = ["source", "kind", "date", "unit", "note", "zone", "keypoint"];
// The first that fits takes a column.
const MEASURE_GROUPS = [
  ["How much could be measured", /coverage$|share$|^camera$/],
  ["All zones", /^visit/],
  ["Travel", /^(distance|travel|jumps)/],
  ["Spacing", /^nearest/],
  ["Head", /^head/],
  ["Wingbeat", /^(bouts|wingbeat)/],
  ["Time budget", /^(animal|flapping|gliding|moving|resting|unclassified)_seconds/],
  ["Footage", /./],
];
const GROUP_ORDER = ["All zones", "Footage", "Time budget", "Travel", "Spacing", "Head", "Wingbeat", "How much could be measured"];
const PLAIN_NAMES = {
  frames_with_animal: "Frames with an animal",
  watched_seconds: "Time watched",
  seconds_with_animal: "Time with an animal",
  most_animals: "Most animals at once",
  visit_seconds: "Time in zones",
  animal_seconds: "In view, all animals",
  jumps: "Sudden jumps",
  head_turns_per_minute: "Rate of head turns",
  bouts: "Bouts of flapping",
  keypoint_coverage: "Keypoints seen",
  zone_coverage: "Place in the scene",
  corrected_share: "Poses corrected",
  person_keypoint_share: "Keypoints placed by a person",
  seconds: "Time in the zone",
  occupied_seconds: "Time occupied",
  coverage: "Could be judged",
};
// The coverage on which each measure rests.
const RESTS_ON = [
  [/^(distance|travel|jumps|moving|resting)/, "speed_coverage"],
  [/^(flapping|bouts|wingbeat)/, "flapping_coverage"],
  [/^gliding/, "gliding_coverage"],
  [/^head_turn/, "head_turn_coverage"],
  [/^head/, "head_height_coverage"],
  [/^(visit|zone|entries|exits|latency|seconds$|occupied)/, "zone_coverage"],
];

export const listedColumns = (columns) => columns.filter(({ column }) => !UNLISTED.includes(column));

/** As [title, columns], without empty groups. */
export function groupedColumns(columns) {
  const titleOf = ({ column }) => MEASURE_GROUPS.find(([, pattern]) => pattern.test(column))[0];
  return GROUP_ORDER.map((title) => [title, columns.filter((each) => titleOf(each) === title)]).filter(([, own]) => own.length);
}

/** Without the unit, which stands with the value. */
export function measureName({ column, unit }) {
  const words = column.replace(/_(px|body_lengths|seconds|hz|coverage)$/, "").replaceAll("_", " ");
  const name = PLAIN_NAMES[column] ?? words[0].toUpperCase() + words.slice(1);
  return name + ({ px: " in pixels", bo: " in body lengths", re: " in real units" }[unit.slice(0, 2)] ?? "");
}

/** To three figures, or as a whole number if that has more. */
export const figureText = (value) => value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** Only all is 100%. */
const shareText = (share) => `${figureText(share < 1 ? Math.min(100 * share, 99.9) : 100)}%`;

export function measureText({ column, unit }, row) {
  const value = row[column];
  if (unit === "text") return value;
  if (unit === "share") return shareText(value);
  const shown = { count: "", "1/min": "a minute" }[unit] ?? unit.replace("real length", () => row.unit).replace("body lengths", "lengths");
  return `${figureText(value)} ${shown}`.trim();
}

/** Why a cell of the summary is empty, as far as the row's other cells tell. */
export function whyEmpty({ column, unit }, row, hasZones) {
  const coverage = RESTS_ON.find(([pattern]) => pattern.test(column))?.[1];
  const reasons = [
    [!row.frames, "the file could not be read"],
    [column.startsWith("nearest") && row.most_animals < 2, "never two animals at once"],
    [row.kind === "video" && !row.watched_seconds && !column.startsWith("nearest"), "the frames have no times"],
    [coverage === "zone_coverage" && !hasZones, "no zone was drawn"],
    [unit.startsWith("real") && !row.unit, "no ruler was given"],
    [column === "latency" && row.visits === 0, "no visit"],
    [!row.most_animals, "no animal was seen"],
    [row.kind === "photo" && unit.startsWith("body"), "not in photos"],
    [row.kind === "video" && row.tracks === undefined, "the poses have no tracks"],
    [column === "wingbeat_hz" && row.bouts === 0, "no flapping was found"],
    [column === "wingbeat_hz" && row.bouts > 0, "no bout gave a sure beat; click one to see why"],
    [unit.startsWith("body") && row.body_length_coverage === 0, "the whole body was never seen"],
    [coverage && row[coverage] === undefined, "the keypoints cannot show it"],
    [/^(speed|zone)/.test(coverage) && row.camera?.endsWith("unknown"), "the camera's motion was not known"],
    [coverage && row[coverage] === 0, "it could never be judged"],
    [coverage && row[coverage] < 1, `it could be judged for only ${shareText(row[coverage] ?? 0)} of the time`],
  ];
  return reasons.find(([holds]) => holds)?.[1] ?? "too little was seen";
}
