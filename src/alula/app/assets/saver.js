// Getting each frame's labels onto the disk. Until the server has them they also wait in the browser's own storage,
// from which the next page on this port takes them.

import { CONFLICT, get, latestOnly, post } from "./api.js";
import { resolve, showSaving, tell, warn } from "./notices.js";

const RETRY_MS = 2000;

export class Saver {
  waiting = new Map(); // by frame: {labels, revision, inConflict}

  /** `onStored(frame, isForeign)` gets each frame as the server now has it. */
  constructor(studyId, onStored) {
    Object.assign(this, { prefix: `alula:${studyId}:`, onStored });
    this.flush = latestOnly(() => this.sendAll());
  }

  async recover() {
    for (const key of Object.keys(localStorage).filter((each) => each.startsWith(this.prefix))) {
      this.waiting.set(Number(key.slice(this.prefix.length)), { ...JSON.parse(localStorage[key]), inConflict: false });
    }
    if (!this.waiting.size) return;
    await this.flush();
    if (!this.waiting.size) tell("Labels that had not reached the disk last time are now saved");
  }

  save({ id, labels, revision }) {
    this.keep(id, { revision, ...this.waiting.get(id), labels: structuredClone(labels) });
    showSaving("labels", "saving");
    return this.flush();
  }

  keep(id, entry) {
    if (entry) this.waiting.set(id, entry);
    else this.waiting.delete(id);
    try {
      if (entry) localStorage.setItem(this.prefix + id, JSON.stringify(entry));
      else localStorage.removeItem(this.prefix + id);
    } catch {
      // The browser's storage is full or off. The page still holds the labels, and warns before it closes.
    }
  }

  async sendAll() {
    let failed = false;
    for (const [id, entry] of [...this.waiting]) {
      try {
        if (entry.inConflict) failed = true;
        else await this.send(id, entry);
      } catch (error) {
        failed = true;
        if (error.status === CONFLICT) this.askWhose(id);
        else this.retryAfter(error);
      }
    }
    if (!failed) resolve("labels");
    showSaving("labels", failed ? "failed" : this.waiting.size ? "saving" : "saved");
  }

  async send(id, { labels, revision }) {
    const stored = await post("label/save", { id, labels, revision });
    const newest = this.waiting.get(id);
    this.keep(id, newest.labels === labels ? null : { ...newest, revision: stored.revision });
    this.onStored(stored, false);
  }

  retryAfter(error) {
    const cause = error.status ? `${error.message.replace(/\.$/, "")}. ` : "";
    warn(
      `${cause}Your last labels are not on disk yet. This browser keeps them, and saves them as soon as it can.`,
      "labels",
      {},
    );
    clearTimeout(this.timer);
    this.timer = setTimeout(this.flush, RETRY_MS);
  }

  askWhose(id) {
    this.waiting.get(id).inConflict = true;
    const settle = async (keepMine) => {
      this.waiting.get(id).inConflict = false; // should this fail, the next try asks again
      const theirs = await get("label/frame", { id }).catch((error) => this.retryAfter(error));
      if (!theirs) return;
      this.keep(id, keepMine ? { labels: this.waiting.get(id).labels, revision: theirs.revision } : null);
      if (!keepMine) this.onStored(theirs, true);
      await this.flush();
    };
    const actions = { "Keep mine": () => settle(true), "Take theirs": () => settle(false) };
    warn(
      "A frame that you edited was changed in another tab meanwhile. Which labels should stay?",
      `frame ${id}`,
      actions,
    );
  }
}
