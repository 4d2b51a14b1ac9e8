// The side of Review that takes the answer: a field, a button for each class, Skip and Undo, and their keys.

import { button, fill, form, h, hasMouse, isDialogOpen, SETTLING_SECONDS, sleep } from "./dom.js";
import { icon } from "./icons.js";
import { classInput, inspectionClasses } from "./labels.js";
import { tell } from "./messages.js";
import { bar, key, name, scroller } from "./parts.js";
import { work } from "./queue.js";
import { classNames, classWord, isTagging, state } from "./state.js";
import { percent } from "./words.js";

const MOST_BUTTONS = 100;
/** A digit waits so long for a second key, which would make it the start of a name such as 2x4. */
const DIGIT_MS = 500;

/** A click leaves the focus where it is, so that Enter still saves. */
const keepFocus = (event) => event.preventDefault();
const isTicked = (element) => element.ariaPressed === "true";

/**
 * `store(label, isOffered)` takes the answer. `verb()` gives the text of the main button, or null while no answer can be stored.
 * With `hasDigits`, the first nine buttons have keys.
 */
export function answerPanel(queue, { store, verb, hasDigits, signal }) {
  const [question, note, last] = [h("h2"), h("p.quiet"), h("p.last", { role: "status" })];
  const list = h(".choices", { role: "group" });
  const fieldName = isTagging() ? "Another tag" : "Class";
  // The field is never drawn again, so that nothing takes the focus from a person who is typing.
  const input = classInput({ placeholder: `Type a ${classWord()}`, "aria-label": fieldName, enterkeyhint: "done", oninput: () => draw() });
  const submit = h("button.primary");
  // That no tag applies is an answer of its own, so that a stray Enter cannot store it.
  const none = button(".choice", [h("span.tick", icon("tick")), "No tag applies"], tickNone, { onmousedown: keepFocus, hidden: true });
  const skip = () => queue.items.length && queue.skip();
  const undo = () => void work.undo();
  const [skipper, undoer] = [button("", ["Skip", key("→")], skip), button("", ["Undo", key("Ctrl Z")], undo)];
  /** Every class that has had a button, in order. None ever leaves its place, so no button moves under the pointer. */
  const known = new Set();
  const isGone = (label) => known.has(label) && !state.classes.has(label) && !inspectionClasses().includes(label);
  const isSettled = () => !list.ariaDisabled;
  let asked, typedFor, digit;
  let buttons = new Map();

  function addButton({ label, probability, remark, startsTicked = false }) {
    const number = hasDigits && buttons.size < 9 && key(String(buttons.size + 1));
    const detail = remark ? h("span.quiet", remark) : probability != null && h("span.odds", bar(probability), h("span.figure", percent(probability)));
    const element = button(".choice", [number, isTagging() && h("span.tick", icon("tick")), name(label), detail], () => isSettled() && choose(label), { onmousedown: keepFocus });
    if (isTagging()) element.ariaPressed = startsTicked;
    buttons.set(label, element);
    list.append(element);
  }

  function choose(label) {
    const element = buttons.get(label);
    if (element.disabled) return;
    if (isTagging()) [element.ariaPressed, none.ariaPressed] = [!isTicked(element), false];
    else if (verb()) answer(label, !inspectionClasses().includes(label));
  }

  function tickNone() {
    for (const element of buttons.values()) element.ariaPressed = false;
    none.ariaPressed = !isTicked(none);
  }

  function answer(label, isOffered) {
    input.value = "";
    if (hasDigits) input.blur();
    store(label, isOffered);
  }

  function onsubmit() {
    const typed = input.value.trim();
    if (!asked) return;
    if (typed && typedFor !== asked) {
      typedFor = asked;
      return tell("The photo changed while you typed. Press Enter again to label this one.");
    }
    if (isTagging() && typed) return addTag(typed);
    if (!verb()) return;
    if (!isTagging()) return typed ? answer(typed, typed === asked.offer) : tell("Type a class first, or choose one.");
    const ticked = [...buttons].filter(([, element]) => isTicked(element));
    if (!ticked.length && !isTicked(none)) return tell("Tick the tags that apply, or “No tag applies”.");
    if (isSettled()) answer(ticked.map(([label]) => label), !ticked.some(([, element]) => element.isNew));
  }

  function addTag(label) {
    if (!buttons.has(label)) addButton({ label });
    Object.assign(buttons.get(label), { ariaPressed: true, disabled: false, isNew: true }).scrollIntoView({ block: "nearest" });
    none.ariaPressed = false;
    input.value = "";
    if (hasDigits) input.blur();
    draw();
  }

  function draw() {
    for (const label of [...inspectionClasses(), ...classNames()]) known.add(label);
    if (asked) for (const label of [...known].slice(0, MOST_BUTTONS)) if (!buttons.has(label)) addButton({ label });
    for (const [label, element] of buttons) {
      element.disabled = isGone(label) && !element.isNew;
      if (element.disabled && isTagging()) element.ariaPressed = false;
    }
    const isAdding = isTagging() && input.value.trim();
    submit.textContent = isAdding ? "Add" : (asked && verb()) || (isTagging() ? "Save" : "Label");
    submit.disabled = !asked || !(isAdding || verb());
    skipper.disabled = !queue.items.length;
    undoer.disabled = !work.acts.length;
    last.textContent = work.last;
  }

  function dropDigit() {
    clearTimeout(digit?.timer);
    list.querySelector(".pending")?.classList.remove("pending");
    digit = null;
  }

  function endDigit(isChoice) {
    const { text, label } = digit;
    dropDigit();
    if (isChoice) choose(label);
    else [input.value, typedFor] = [text, asked];
  }

  /** Letters always go to the field, so that no word can be taken for commands. */
  function onkeydown(event) {
    const { key: pressed, target } = event;
    const isTyping = target.matches("input") && (target !== input || (input.value && input.value !== asked?.offer));
    const isCommand = event.ctrlKey || event.metaKey;
    const act = (action) => {
      event.preventDefault();
      if (!event.repeat) action();
    };
    if (event.defaultPrevented || event.isComposing || isDialogOpen()) return;
    if (digit && ["Escape", "Backspace"].includes(pressed)) return dropDigit();
    if (pressed === "Escape") return target.blur();
    if (pressed === "Enter" && (digit || event.repeat)) return act(() => endDigit(true));
    if (isTyping) return;
    if (isCommand && pressed.toLowerCase() === "z") return act(undo);
    if (isCommand || event.altKey) return;
    if (pressed === "ArrowRight" && !(target === input && input.value)) return act(skip);
    if (target === input) return;
    if (pressed === "Enter") return !target.closest("a, button") && act(onsubmit);
    if (!/^(.|Dead|Process)$/u.test(pressed) || (pressed === " " && !digit)) return;
    if (event.repeat) return event.preventDefault();
    // Where a class begins with a digit, that digit may be the start of its name.
    const label = hasDigits && !digit && ![...known].some((each) => each.startsWith(pressed)) && [...buttons.keys()][pressed - 1];
    if (label) {
      buttons.get(label).classList.add("pending");
      return act(() => (digit = { text: pressed, label, timer: setTimeout(endDigit, DIGIT_MS, true) }));
    }
    if (digit) endDigit(false);
    else if (pressed === "/") event.preventDefault();
    input.focus();
  }

  addEventListener("keydown", onkeydown, { signal });
  signal.addEventListener("abort", dropDigit);
  input.addEventListener("beforeinput", () => input.value || (typedFor = asked));

  return {
    view: h("section.panel.answers", { "aria-label": "Your answer" },
      h(".question", question, note), form(".field", onsubmit, input, submit), scroller("", "Classes", list, isTagging() && none), h(".foot", last, skipper, undoer)),
    draw,
    /** `next` is {question, note, choices, offer}, or null while there is nothing to answer. The offer starts in the field. */
    ask(next) {
      dropDigit();
      if (input.value === asked?.offer) input.value = "";
      [asked, buttons] = [next, new Map()];
      fill(question, next?.question ?? "Your answer");
      fill(note, next?.note);
      fill(list).parentElement.scrollTo(0, 0);
      for (const choice of next?.choices ?? []) addButton(choice);
      Object.assign(none, { hidden: !next, ariaPressed: Boolean(next?.choices) && ![...buttons.values()].some(isTicked) });
      list.ariaDisabled = true;
      sleep(SETTLING_SECONDS).then(() => asked === next && (list.ariaDisabled = null));
      if (next?.offer && !input.value) [input.value, typedFor] = [next.offer, next];
      // On a phone, the keyboard would cover the photos.
      if (next && !hasDigits && hasMouse() && !document.activeElement.matches("input, dialog *")) input.focus({ preventScroll: true });
      if (input.value === next?.offer && input === document.activeElement) input.select();
      draw();
    },
  };
}
