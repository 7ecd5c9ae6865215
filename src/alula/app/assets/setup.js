// The Set up step: the footage, and the skeleton.

import { $, countText, element } from "../../report/assets/dom.js";
import { askFor, fillList } from "./controls.js";
import { showSaving, tell } from "./notices.js";
import { changeStudy, study } from "./study.js";

const MOST_LISTED = 200;
let lastEdit = Promise.resolve();

/** Save what `edit` makes of the skeleton, once earlier edits are in. Edges join places in `keypoints`. */
function editSkeleton(edit) {
  const save = async () => {
    const keypoints = (study.skeleton?.names ?? []).map((name) => ({ name, former: name }));
    const draft = { keypoints, edges: [...(study.skeleton?.edges ?? [])], revision: study.skeletonRevision };
    edit(draft);
    await changeStudy("edit_skeleton", draft);
    showSaving("skeleton", "saved");
  };
  lastEdit = lastEdit.then(save, save);
  return lastEdit;
}

export function addKeypoint(name, joinedTo = -1) {
  return editSkeleton(({ keypoints, edges }) => {
    if (joinedTo >= 0) edges.push([joinedTo, keypoints.length]);
    keypoints.push({ name });
  });
}

function removeKeypoint(draft, index) {
  draft.keypoints.splice(index, 1);
  draft.edges = draft.edges
    .filter((edge) => !edge.includes(index))
    .map((edge) => edge.map((end) => end - (end > index)));
}

function keypointRow(name, index) {
  const { names, edges } = study.skeleton;
  const rename = async () => {
    const { value } = input;
    await editSkeleton(({ keypoints }) => Object.assign(keypoints[index], { name: value })).finally(() =>
      Object.assign(input, { value: name }),
    );
  };
  const input = element("input", {
    type: "text",
    value: name,
    maxLength: 60,
    ariaLabel: `Name of ${name}`,
    onchange: rename,
  });
  const lines = edges.flatMap(([start, end], place) => {
    const onclick = () => editSkeleton((draft) => draft.edges.splice(place, 1));
    return start === index ? [element("button", { onclick, title: "Remove this line" }, `${names[end]} ×`)] : [];
  });
  const join = ({ target: { value } }) => editSkeleton((draft) => draft.edges.push([index, Number(value)]));
  const others = [...names.entries()].filter(
    ([other]) => other !== index && !edges.some((edge) => edge.includes(index) && edge.includes(other)),
  );
  const select = element("select", { ariaLabel: `Join ${name} to`, onchange: join });
  fillList(select, [["", "Join to"], ...others]);
  const onclick = async () => {
    await editSkeleton((draft) => removeKeypoint(draft, index));
    tell(`Removed ${name}. Its labels come back if you add that name again`);
  };
  const remove = element("button", { onclick, ariaLabel: `Remove ${name}`, disabled: names.length === 1 }, "Remove");
  return element("li", {}, input, select, element("span", { className: "bar grow" }, ...lines), remove);
}

async function chooseSkeleton(name) {
  const question = `Replace your keypoints with those of ${name}? Labels stay where the names match, and the rest are kept unseen.`;
  if (study.skeleton && !(await askFor(question, {}))) return;
  await changeStudy("choose_skeleton", { name, revision: study.skeletonRevision });
}

export class SetupStep {
  constructor() {
    $("#add-path").onsubmit = async (event) => {
      event.preventDefault();
      tell("Reading…");
      tell((await changeStudy("add", { path: $("#path").value }).finally(() => tell(""))).join(". "));
      $("#path").value = "";
    };
    $("#add-keypoint").onsubmit = (event) => {
      event.preventDefault();
      for (const name of $("#keypoint-name").value.split(",")) if (name.trim()) addKeypoint(name);
      $("#keypoint-name").value = "";
    };
    $("#to-label").onclick = () => location.assign("#label");
    const buttons = Object.entries(study.bundledSkeletons).map(([name, count]) =>
      element("button", { onclick: () => chooseSkeleton(name), title: countText(count, "keypoint") }, name),
    );
    $("#bundled").append(...buttons);
  }

  reload() {
    const { footage, skeleton, skeletonRevision } = study;
    const advice =
      "Paste the path of a folder of photos or videos above. Your files are read where they are, and never changed.";
    $("#footage-note").textContent = footage.length ? countText(footage.length, "file") : advice;
    $("#footage").replaceChildren(...footage.slice(0, MOST_LISTED).map((name) => element("li", {}, name)));
    $("#study-folder").textContent = `Labels, models and runs are kept in ${study.folder}`;
    $("#to-label").disabled = !skeleton;
    const controls = () => [...$("#skeleton").querySelectorAll("input, select, button")];
    if (this.revision === skeletonRevision) return;
    this.revision = skeletonRevision;
    const focus = controls().indexOf(document.activeElement);
    $("#skeleton").replaceChildren(...(skeleton?.names ?? []).map(keypointRow));
    controls()[focus]?.focus();
  }
}
