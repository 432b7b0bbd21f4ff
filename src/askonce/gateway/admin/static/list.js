// A list that never moves while someone may be aiming at one of its rows.
//
// A mouse shows its aim by hovering, and a keyboard by its focus. A finger shows nothing, so on a
// touch screen new rows always wait behind a button.

import { session } from "./api.js";
import { byId, on } from "./dom.js";

const touchScreen = matchMedia("(any-pointer: coarse), (hover: none), (max-width: 560px)");

export class SteadyList {
  #list;
  #newer;
  #row;
  #shown = [];
  #latest = [];

  // `row` makes the element for an item.
  constructor(listId, newerButtonId, row) {
    [this.#list, this.#newer, this.#row] = [byId(listId), byId(newerButtonId), row];
    on(newerButtonId, "click", () => this.show(this.#latest));
    session.addEventListener("redraw", () => this.show(this.#shown));
  }

  get items() {
    return this.#shown;
  }

  // For what the operator has asked for.
  show(items) {
    this.#shown = this.#latest = items;
    this.#list.replaceChildren(...items.map(this.#row));
    this.#newer.classList.remove("due");
  }

  // Has each row show its item's new state, without moving any.
  redrawRows() {
    for (const row of this.#list.children) row.dispatchEvent(new Event("redraw"));
  }

  // For what has arrived by itself.
  offer(items) {
    this.#latest = items;
    const changed = JSON.stringify(items) !== JSON.stringify(this.#shown);
    if (changed && !this.#inUse()) this.show(items);
    else this.#newer.classList.toggle("due", changed);
  }

  #inUse() {
    const aimedAt = this.#list.matches(":hover, :has(:focus-visible)");
    const covered = document.querySelector("dialog[open]") !== null;
    return this.#shown.length > 0 && (touchScreen.matches || aimedAt || covered);
  }
}
