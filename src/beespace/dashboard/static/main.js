// Forms and keys. Every page also works without this, by plain links and posts.

import { refresh, start } from "./live.js";

const isFilter = (form) => form?.getAttribute("role") === "search";

function applyFilters(form) {
  const values = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(values)}`);
  refresh();
}

async function send(form, button) {
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  if (form.hasAttribute("aria-busy")) return;
  const output = form.querySelector("output");
  form.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), {
      method: "POST",
      headers: { Accept: "application/json" },
      body: new URLSearchParams(new FormData(form, button)),
    });
    if (!response.ok) {
      output.textContent = (await response.json()).error.message;
      return;
    }
    if (button?.dataset.then) location.assign(button.dataset.then);
    delete form.dataset.dirty;
    form.reset();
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
