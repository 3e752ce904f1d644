// Sends labels to the server. Each request makes a label version, so changes made close together share one.

const GATHER = 1200;
const RETRY = 5000;

/** Watches `items`, each {id, label, saved}, and calls `changed` whenever there is news. */
export class Saver {
  failure = "";
  #timer = null;
  #sending = false;

  constructor(url, items, changed) {
    Object.assign(this, { url, items, changed });
  }

  get unsaved() {
    return this.items.filter((item) => item.label !== item.saved);
  }

  get busy() {
    return this.#sending || this.unsaved.length > 0;
  }

  soon(delay = GATHER) {
    this.#timer ??= setTimeout(() => this.now(), delay);
  }

  /** One request at a time, so that an older label can never overtake a newer one. */
  async now() {
    clearTimeout(this.#timer);
    this.#timer = null;
    if (this.#sending) return;
    const sent = new Map(this.unsaved.map((item) => [item, item.label]));
    this.#sending = true;
    const { failure = "", passing } = sent.size ? await this.#post(sent) : {};
    this.#sending = false;
    this.failure = failure;
    // A request that got no proper answer may have been stored or not, so it is sent again even if undone.
    for (const [item, label] of sent) item.saved = passing ? undefined : failure ? item.saved : label;
    const changedSince = this.unsaved.some((item) => sent.get(item) !== item.label);
    if (passing) this.soon(RETRY);
    else if (changedSince) this.soon();
    this.changed();
  }

  async #post(sent) {
    try {
      const response = await fetch(this.url, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ labels: Object.fromEntries([...sent].map(([item, label]) => [item.id, label])) }),
      });
      if (response.status === 401) return { failure: "You are signed out. Sign in from another tab, then try again." };
      return response.ok ? {} : { failure: (await response.json()).detail, passing: response.status >= 500 };
    } catch {
      return { failure: "The server is not answering. Keep this page open; it keeps trying.", passing: true };
    }
  }
}
