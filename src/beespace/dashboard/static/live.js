// Keeps the page current: the hub says that something changed, and the page fetches itself again.

import { morph } from "./morph.js";

const REST_MS = 300;
// Ages and expiries move with no event to say so.
const AGEING_MS = 60_000;
const LOST = "Connection lost. This page may be out of date, and will catch up by itself.";

const banner = document.getElementById("connection");
let source = null;
let running = null;
let isDue = false;

export function refresh() {
  isDue = true;
  running ??= (async () => {
    while (isDue) {
      isDue = false;
      const started = performance.now();
      await redraw();
      await new Promise((resume) => setTimeout(resume, Math.max(REST_MS, 3 * (performance.now() - started))));
    }
    running = null;
  })();
}

async function redraw() {
  const address = location.href;
  try {
    const response = await fetch(address);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (address !== location.href) return;
    if (!response.ok) {
      banner.textContent = page.querySelector(".prose")?.textContent ?? LOST;
      return;
    }
    for (const id of ["side", "main"]) morph(document.getElementById(id), page.getElementById(id));
    document.title = page.title;
    if (source?.readyState === EventSource.OPEN) banner.textContent = "";
  } catch {
    banner.textContent = LOST;
  }
}

function connect() {
  // A browser allows a host only six connections, so tabs that are out of sight give theirs up.
  source?.close();
  source = document.hidden ? null : new EventSource(document.body.dataset.live);
  source?.addEventListener("message", refresh);
  source?.addEventListener("error", ({ target }) => {
    if (document.querySelector("#side .switcher a + a")) banner.textContent = LOST;
    if (target.readyState === EventSource.CLOSED) {
      refresh(); // It was turned away. The page's own answer says why.
      setTimeout(connect, 5000);
    }
  });
}

export function start() {
  if (!document.body.dataset.live) return;
  connect();
  document.addEventListener("visibilitychange", connect);
  addEventListener("pagehide", () => source?.close());
  setInterval(() => document.hidden || refresh(), AGEING_MS);
}
