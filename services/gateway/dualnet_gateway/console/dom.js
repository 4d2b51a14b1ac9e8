// Builds elements. Text only ever becomes a text node, so no label can become markup.

const SVG = new Set(["svg", "path", "line", "circle", "text", "title"]);

/** `h("button.primary", {onclick}, "Go")`. Attributes are optional, and falsy children are left out. */
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Draws again only when the data has changed, which spares focus, selection and scrolling. */
export function live(spec, draw) {
  const element = h(spec);
  let drawn;
  element.show = (data) => {
    const text = JSON.stringify(data);
    if (text !== drawn) fill(element, draw(data));
    drawn = text;
  };
  return element;
}

/** It stays disabled until its action has ended, and takes a double click for one. */
export function button(spec, text, action, attributes = {}) {
  async function onclick({ currentTarget: self, detail: clicks }) {
    if (clicks > 1) return;
    self.disabled = true;
    try {
      await action();
    } finally {
      self.disabled = false;
    }
  }
  return h(`button${spec}`, { type: "button", onclick, ...attributes }, text);
}

/** A label may run from right to left, and must not take its neighbours along. */
export const name = (label) => h("bdi", label);
export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const number = (value) => value.toLocaleString("en");
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const dateAndTime = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const classLink = (label) => `#class/${encodeURIComponent(label)}`;
export const similarLink = (id) => `#similar/${encodeURIComponent(id)}`;

export const heading = (title, lead, ...actions) =>
  h(".heading", h("", h("h1", title), h("p.quiet", lead)), h(".row", actions));
export const bar = (share) => h(".bar", { "--share": share });

export const key = (text) => h("kbd", { "aria-hidden": "true" }, text);
export const sleep = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

/** An offer stays until it is taken or dismissed, or the next one comes. */
export function toast(message, kind = "done") {
  const element = h(`.toast.${kind}`, { onclick: () => element.remove() }, message);
  if (kind === "offer") document.querySelector(".toast.offer")?.remove();
  else setTimeout(() => element.remove(), kind === "done" ? 4000 : 10000);
  document.getElementById("toasts").append(element);
}

/** Resolves when the dialog closes, to true if its form was submitted. */
export function dialog(title, body, { confirm, danger = false, cancel = "Cancel" } = {}) {
  const submit = h(danger ? "button.danger" : "button.primary", { value: "yes" }, confirm);
  const actions = h(".row.end", cancel && button("", cancel, () => element.close()), confirm && submit);
  const element = h("dialog", h("form", { method: "dialog" }, h("h2", title), body, actions));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "yes");
    }),
  );
}

/** A field for a class's name, which suggests those that exist. */
export const classInput = (attributes) =>
  h("input", { list: "classes", maxlength: 200, autocapitalize: "none", autocomplete: "off", required: true, ...attributes });

export async function askForClass(title, advice, confirm, value) {
  const input = classInput({ "aria-label": "Class", value });
  const agreed = await dialog(title, [h("p.quiet", advice), input], { confirm });
  return agreed ? input.value.trim() : "";
}

/** Its buttons ignore the first moment, in which a press was meant for what stood there before. */
export function steady(element) {
  const fieldset = h("fieldset", { disabled: true }, element);
  sleep(0.3).then(() => (fieldset.disabled = false));
  return fieldset;
}
