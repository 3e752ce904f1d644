// Labelling from the keyboard. Users' text reaches the page only as text nodes.

import { Saver } from "./saving.js";

const DIGITS = [..."1234567890"];

const byId = (id) => document.getElementById(id);
const { url, classes, items, labelledElsewhere } = JSON.parse(byId("state").textContent);
const field = byId("name");
const saver = new Saver(url, items, drawProgress);
const history = [];
let current = 0;
let highlighted = 0;

// Digits follow the order of the classes. The server sorts them, so a reload or the next part would deal them anew.
const dealt = JSON.parse(localStorage.getItem(url)) ?? [];
const turn = (name) => (dealt.includes(name) ? dealt.indexOf(name) : dealt.length);
classes.sort((a, b) => turn(a) - turn(b));

/** Names that differ only by case or outer spaces are one class, as on the server. */
const classKey = (name) => name.trim().normalize().toLowerCase();

/** A class named by a digit has that key, and the others take the rest. Names like "12" leave no key safe. */
function shortcuts() {
  if (classes.some((name) => /^\d./.test(name))) return new Map();
  const free = DIGITS.filter((digit) => !classes.includes(digit));
  return new Map(classes.map((name) => [name, DIGITS.includes(name) ? name : free.shift()]));
}

/** What is typed comes first, so that "male" and Enter never means "female". Then the classes that contain it. */
function options() {
  const typed = classKey(field.value);
  if (!typed) return classes;
  const exact = classes.find((name) => classKey(name) === typed) ?? field.value.trim();
  const place = (name) => classKey(name).indexOf(typed);
  return [exact, ...classes.filter((name) => name !== exact && place(name) >= 0).sort((a, b) => place(a) - place(b))];
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function drawClasses() {
  const keys = shortcuts();
  const typing = Boolean(field.value.trim());
  const buttons = options().map((name, position) => {
    const button = element("button", classes.includes(name) ? name : `New class: ${name}`);
    if (keys.get(name) && !typing) button.prepend(element("kbd", keys.get(name)));
    button.classList.toggle("primary", typing && position === highlighted);
    button.ariaPressed = name === items[current].label;
    button.onclick = () => assign(name);
    return button;
  });
  byId("classes").replaceChildren(...buttons);
  if (typing) buttons[highlighted].scrollIntoView({ block: "nearest" });
}

function drawProgress() {
  const labelled = items.filter((item) => item.label).length;
  const failed = Boolean(saver.failure);
  for (const item of items) {
    item.tile.className = item.label === item.saved ? "saved" : failed ? "failed" : "unsaved";
    item.tile.querySelector("span").textContent = item.label;
  }
  byId("count").textContent = byId("progress").value = labelledElsewhere + labelled;
  byId("saving").textContent = failed ? `${saver.unsaved.length} not saved` : saver.busy ? "Saving…" : "All saved";
  byId("saving").className = `badge ${failed ? "failed" : saver.busy ? "running" : "succeeded"}`;
  byId("failure").hidden = !failed;
  byId("failure").firstChild.textContent = saver.failure;
  byId("done").hidden = saver.busy || labelled < items.length;
  byId("undo").disabled = !history.length;
}

function show(position) {
  items[current].tile.ariaCurrent = false;
  current = (position + items.length) % items.length;
  const { tile, label } = items[current];
  tile.ariaCurrent = true;
  byId("stage").replaceChildren(tile.nextElementSibling.content.cloneNode(true));
  byId("stage").querySelector(".given").textContent = label;
  // The next image is fetched ahead, so that a quick hand never labels a blank.
  items[current + 1]?.tile.querySelector("img")?.removeAttribute("loading");
  field.value = "";
  field.blur();
  drawClasses();
  drawProgress();
}

function change(position, label) {
  items[position].label = label;
  saver.soon();
}

function assign(label) {
  if (label && !classes.includes(label)) classes.push(label);
  localStorage.setItem(url, JSON.stringify(classes));
  history.push([current, items[current].label]);
  change(current, label);
  const waiting = items.map((_, position) => position).filter((position) => !items[position].label);
  show(label ? (waiting.find((position) => position > current) ?? waiting[0] ?? current) : current);
}

function undo() {
  if (!history.length) return;
  const [position, label] = history.pop();
  change(position, label);
  show(position);
}

const actions = { previous: () => show(current - 1), next: () => show(current + 1), clear: () => assign(null), undo };

function keyWhileTyping({ key }) {
  if (key === "Escape") return () => show(current);
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (!step || !field.value.trim()) return null;
  return () => {
    highlighted = (highlighted + step + options().length) % options().length;
    drawClasses();
  };
}

function keyAtRest({ key, ctrlKey, metaKey, altKey, repeat }) {
  if (ctrlKey || metaKey) return key === "z" ? undo : null;
  if (altKey) return null;
  const [name] = [...shortcuts()].find(([, digit]) => digit === key) ?? [];
  // A key that is held down must not label a whole stretch unseen.
  if (name) return () => repeat || assign(name);
  // The character itself then lands in the field.
  if (/^\S$/u.test(key)) field.focus();
  const { previous, next, clear } = actions;
  return { ArrowLeft: previous, ArrowRight: next, Delete: clear, Backspace: clear, "/": drawClasses }[key];
}

document.onkeydown = (event) => {
  const action = event.target === field ? keyWhileTyping(event) : keyAtRest(event);
  if (!action || event.isComposing) return;
  event.preventDefault();
  action();
};
field.oninput = () => {
  highlighted = 0;
  drawClasses();
};
byId("naming").onsubmit = (event) => {
  event.preventDefault();
  if (field.value.trim()) assign(options()[highlighted]);
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
byId("failure").querySelector("button").onclick = () => saver.now();
document.onvisibilitychange = () => saver.now();
window.onbeforeunload = (event) => {
  if (!saver.busy) return;
  saver.now();
  event.preventDefault();
};

document.querySelectorAll("#items button").forEach((tile, position) => {
  Object.assign(items[position], { tile, saved: items[position].label });
  tile.onclick = () => {
    show(position);
    byId("stage").scrollIntoView({ block: "nearest" });
  };
});
show(Math.max(0, items.findIndex((item) => !item.label)));
