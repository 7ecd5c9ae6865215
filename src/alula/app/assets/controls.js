// Commands, which are a button and a key at once; lists; and questions in a dialog.
// A command is {name, key, run, enabled?, title?}. Without a name it has no button, and without `run` it is a reminder.

import { $, element } from "../../report/assets/dom.js";

const SIGNS = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  " ": "Space",
  Escape: "Esc",
  Delete: "Del",
  Backspace: "Del",
};

export class Commands {
  all = [];

  add(box, commands) {
    for (const command of commands) {
      this.all.push(command);
      if (!command.name) continue;
      const parts = [command.name, " ", element("kbd", {}, command.key)];
      if (command.run)
        command.button = element(
          "button",
          { onclick: (event) => press(command, event), title: command.title ?? "" },
          ...parts,
        );
      box.append(command.button ?? element("span", { className: "muted" }, ...parts));
    }
  }

  update() {
    for (const { button, enabled } of this.all) if (button && enabled) button.disabled = !enabled();
  }

  /** Run the command of a key press, unless the element in focus has its own use for that key. */
  handle(event) {
    if (event.defaultPrevented || event.altKey || $("dialog[open]")) return;
    const key = keyOf(event);
    if (event.target.matches("input:not([type=radio], [type=checkbox])")) return;
    if (event.target.matches("button, input, select:not([size])") && ["Enter", "Space"].includes(key)) return;
    if (event.target.matches("input, select") && ["↑", "↓"].includes(key)) return;
    const command = this.all.find((each) => each.run && each.key === key);
    if (!command) return;
    event.preventDefault();
    if (command.enabled?.() ?? true) command.run(event);
  }
}

/** After a click with the mouse, Enter and Space must not press the button again. */
function press(command, event) {
  if (event.detail) command.button.blur();
  command.run(event);
}

function keyOf(event) {
  const name = SIGNS[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const shiftCounts = event.key in SIGNS || /^[a-z]/i.test(event.key); // on some keyboards, + and digits need it
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.shiftKey && shiftCounts ? "Shift+" : ""}${name}`;
}

/** Give a list its [value, text] pairs, touching only those that differ, and choose one. */
export function fillList(select, entries, chosen = select.value) {
  if (select.length > entries.length) select.length = entries.length;
  const options = [...select.options];
  const added = document.createDocumentFragment();
  entries.forEach(([value, text], index) => {
    const option = options[index] ?? added.appendChild(new Option());
    if (option.textContent !== text) Object.assign(option, { textContent: text, title: text });
    if (option.getAttribute("value") !== String(value)) option.value = value;
  });
  select.append(added);
  select.value = chosen;
  if (select.selectedIndex < 0 && !select.size) select.selectedIndex = 0;
}

/** Ask for some fields, each {label, value, choices?, ...an input's properties}. Gives their values, or null. */
export function askFor(title, fields) {
  const dialog = $("#question");
  const inputs = Object.entries(fields).map(([name, { label, choices, ...properties }]) => {
    const input = choices
      ? element("select", { name, required: properties.required ?? true })
      : element("input", { name, type: "text", ...properties });
    if (choices) fillList(input, choices, properties.value);
    return element("label", {}, label, input);
  });
  $("#question-title").textContent = title;
  $("#question-fields").replaceChildren(...inputs);
  dialog.showModal();
  return new Promise((answer) => {
    dialog.onclose = () => dialog.open || answer(null); // a late event of the question before is no answer
    $("#question-cancel").onclick = () => dialog.close();
    dialog.onkeydown = (event) => {
      if (event.key !== "Enter" || !event.target.matches("select")) return;
      event.preventDefault();
      dialog.firstElementChild.requestSubmit();
    };
    dialog.onsubmit = (event) => {
      event.preventDefault();
      answer(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    };
  });
}
