// Builds elements. Text only ever becomes a text node, so no label can become markup.

const SVG = new Set(["svg", "path", "line"]);
/** For so long after something appears, a press was meant for what stood there before. */
export const SETTLING_SECONDS = 0.3;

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

/** It takes a double click for one, and ignores presses until its action has ended. */
export function button(spec, text, action, attributes = {}) {
  async function onclick({ currentTarget: self, detail: clicks }) {
    if (clicks > 1 || self.ariaDisabled) return;
    // A button that is really disabled would lose the focus.
    self.ariaDisabled = true;
    try {
      await action();
    } finally {
      self.ariaDisabled = null;
    }
  }
  return h(`button${spec}`, { type: "button", onclick, ...attributes }, text);
}

export function form(spec, action, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    return action();
  }
  return h(`form${spec}`, { onsubmit }, children);
}

export const sleep = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
export const hasMouse = () => matchMedia("(hover: hover)").matches;
export const isDialogOpen = () => Boolean(document.querySelector("dialog[open]"));
