// Keeps a page current while its work runs, by fetching it again and patching what changed.
// Scroll positions, focus and open menus survive, as their nodes stay in place.

const SHORTEST_PAUSE = 1500;
// A page that is slow to make is asked for less often, so watching takes a small share of the server.
const PAUSE_PER_COST = 20;
const LONGEST_PAUSE = 30_000;

const main = document.querySelector("main");
const stale = document.getElementById("stale");

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}

/** A node with an id is matched by it, wherever it stands; the others are matched in order. */
function patchChildren(parent, children) {
  const left = [...parent.childNodes];
  for (const child of children) {
    const at = child.id ? left.findIndex((node) => node.id === child.id) : 0;
    const twin = left[at];
    if (twin?.nodeName === child.nodeName && twin.id === child.id) {
      for (const passed of left.splice(0, at + 1)) if (passed !== twin) passed.remove();
      patch(twin, child);
    } else {
      parent.insertBefore(child, left[0] ?? null);
    }
  }
  for (const node of left) node.remove();
}

function warn(text) {
  stale.textContent = text;
  stale.hidden = !text;
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  if (!response || response.status >= 500) {
    warn("The server is not answering, so this page may be out of date. Trying again.");
  } else if (!response.ok) {
    warn(response.status === 404 ? "This has been deleted, or is no longer shared with you." : "This page has stopped updating. Reload it.");
    main.dataset.live = "";
  } else {
    warn("");
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    // What follows is another page, with scripts of its own.
    if (main.dataset.live === "reload" && !fresh.dataset.live) location.reload();
    else patch(main, fresh);
  }
}

// Despite `no-store`, a browser may keep a whole page in memory for Back. The server has to be asked again.
addEventListener("pagehide", (event) => event.persisted && document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && location.reload());

let cost = 0;
while (main.dataset.live) {
  const pause = Math.min(Math.max(SHORTEST_PAUSE, PAUSE_PER_COST * cost), LONGEST_PAUSE);
  await new Promise((resolve) => setTimeout(resolve, pause));
  // A hidden tab draws no frames, so it waits here.
  await new Promise(requestAnimationFrame);
  const started = performance.now();
  await refresh().catch(reportError);
  cost = performance.now() - started;
}
