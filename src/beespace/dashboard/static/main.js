// Forms and keys. Every page also works without this, by plain links and posts.

import { refresh, start } from "./live.js";
import { textFields } from "./morph.js";

const isFilter = (form) => form?.getAttribute("role") === "search";

function applyFilters(form) {
  const values = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(values)}`);
  refresh();
}

// Takes out what was sent, but not the recipient or what was typed while it was on its way.
function clear(form, sent) {
  const kept = [...form.querySelectorAll("select")].map((field) => [field, field.value]);
  delete form.dataset.dirty;
  for (const field of textFields(form)) {
    const { name, value, defaultValue } = field;
    const text = sent.get(name);
    if (value === text) continue;
    kept.push([field, !defaultValue && value.startsWith(text) ? value.slice(text.length) : value]);
    form.dataset.dirty = "";
  }
  form.reset();
  for (const [field, value] of kept) field.value = value;
}

// The person has now been told of the newer version, so their next save may replace it.
async function catchUp(form) {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const fresh = page.getElementById(form.getAttribute("id"))?.elements.version;
  if (!fresh || fresh.value === form.elements.version.value) return "";
  form.elements.version.value = fresh.value;
  refresh();
  return " Saving again replaces it with your text.";
}

async function send(form, button) {
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  if (form.hasAttribute("aria-busy")) return;
  const output = form.querySelector("output");
  const sent = new Map(textFields(form).map(({ name, value }) => [name, value]));
  form.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), {
      method: "POST",
      headers: { Accept: "application/json" },
      body: new URLSearchParams(new FormData(form, button)),
    });
    if (!response.ok) {
      const { code, message } = (await response.json()).error;
      output.textContent = message + (code === "stale" ? await catchUp(form) : "");
      return;
    }
    if (button?.dataset.then) location.assign(button.dataset.then);
    clear(form, sent);
    output.textContent = "";
    refresh();
  } catch {
    output.textContent = "The hub did not answer, so this may not have been sent. Your text is still here.";
  } finally {
    form.removeAttribute("aria-busy");
  }
}

document.addEventListener("input", ({ target: { form } }) => {
  if (!form) return;
  form.dataset.dirty = "";
  if (isFilter(form)) applyFilters(form);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if ("plain" in form.dataset) return;
  event.preventDefault();
  if (isFilter(form)) applyFilters(form);
  else send(form, event.submitter);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
    target.form.requestSubmit(target.form.querySelector("button"));
  } else if (key === "/" && !target.matches("input, textarea, select")) {
    const search = document.querySelector("input[type=search]");
    if (search) event.preventDefault();
    search?.focus();
  }
});

start();
