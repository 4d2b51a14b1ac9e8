// The card of one kept answer.

import { call, segment } from "./api.js";
import { Change } from "./changes.js";
import { scoreText, showHeat, VERDICTS } from "./defects.js";
import { button, fill, h } from "./dom.js";
import { sampleImage } from "./images.js";
import { ANY_DEFECT, askForClass, askForTags, labelName, labelOf, labelText } from "./labels.js";
import { chip, name } from "./parts.js";
import { goodClasses, isInspecting, isTagging } from "./state.js";
import { moment, percent } from "./words.js";

/** `enlarge(kept)` opens its large view. `reload` is called when the card may be out of date. */
export function keptCard(kept, enlarge, reload) {
  const [given, tools] = [h("p.labelled"), h(".row")];
  const verdict = VERDICTS.get(kept.verdict);
  const said = verdict?.word ?? (kept.unknown ? "Unknown" : kept.label ?? "No tags");
  const tile = kept.stored
    ? button(".tile", sampleImage(kept.id), () => enlarge(kept), { "aria-label": "Large view" })
    : h("p.sample.hint", "The image is no longer stored");

  async function give(label, { was = kept.given_label, isOffered = false } = {}) {
    if (!label) return;
    const change = new Change();
    if (!(await change.label([kept.id], label, { was, isOffered })).length) return reload();
    kept.given_label = labelText(label);
    draw();
    change.offerUndo(["Labelled as ", labelName(label)], reload);
  }

  async function tag() {
    const was = labelOf(await call("GET", `samples/${segment(kept.id)}`));
    const apply = await askForTags("Tags of this photo", [was ?? [kept.label].filter(Boolean)]);
    if (apply) await give(apply(), { was });
  }

  const ask = async (value) => give(await askForClass("Label this photo", "Label", { value }));

  function actions() {
    if (isTagging()) return button("", "Tags…", tag);
    if (verdict && isInspecting()) {
      const [good, ...others] = goodClasses();
      return [button("", "Good", () => (others.length ? ask(good) : give(good))), button("", "Defect…", () => ask(ANY_DEFECT))];
    }
    // The teacher's answer is the better one, where there is one.
    const best = !kept.given_label && !verdict && (kept.careful_label ?? (!kept.unknown && kept.label));
    return [
      best && button("", best === said ? "Right" : ["It is ", name(best)], () => give(best, { isOffered: true })),
      button("", best || kept.given_label ? "Change…" : "Label…", () => ask()),
    ];
  }

  function draw() {
    const fault = faultOf(kept);
    const differs = !verdict && kept.careful_label && kept.careful_label !== said;
    fill(given, kept.given_label != null
      ? [fault && `${fault}. `, "Labelled ", name(kept.given_label || "with no tags")]
      : differs && ["The teacher says ", h("strong", name(kept.careful_label))]);
    fill(tools, kept.stored && actions());
    card.classList.toggle("corrected", Boolean(fault));
  }

  const card = h("article.moment", tile,
    h(".spread", h(`strong.said.${verdict?.tone ?? "plain"}`, name(said)), h("span.quiet", verdict ? scoreText(kept.score) : !kept.unknown && percent(kept.confidence))),
    h("p.quiet", [moment(kept.time), kept.source, kept.name ?? (!/^[0-9a-f]{20,}$/.test(kept.id) && kept.id)].filter(Boolean).map((text, at) => [at > 0 && " · ", name(text)])),
    kept.accepted != null && h(".row", kept.accepted ? chip("good", "Accepted") : chip("warn", "To check")),
    given, tools);
  if (kept.stored) showHeat(tile, kept);
  draw();
  return card;
}

/** How the answer was wrong, going by the label that the photo has now. A verdict of Review is never wrong. */
function faultOf({ verdict, label, unknown, given_label: given }) {
  if (given == null || isTagging()) return null;
  if (!verdict) return !unknown && given !== label ? "Wrong" : null;
  if (!isInspecting()) return null;
  return goodClasses().includes(given) ? verdict === "fail" && "A false alarm" : verdict === "pass" && "A missed defect";
}
