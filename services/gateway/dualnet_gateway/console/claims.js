// The photos that this tab is looking at, which other people are therefore not given.

import { call, PROJECT, token } from "./api.js";

const FORMER = `dualnet holder ${PROJECT}`;
const holder = token();
const put = (name, json, options) => call("PUT", `claims/${name}`, { json, seconds: 10, ...options });

// After a reload, the claim of the page before ends first. A copy of an open tab finds no such name.
const former = sessionStorage.getItem(FORMER);
sessionStorage.removeItem(FORMER);
let last = Promise.resolve(former && put(former, { ids: [] }).catch(() => {}));
let isHolding = false;

/** Each claim replaces the one before, so they go out in order. Resolves to {ids, others}. */
export function claim(ids, options = {}) {
  isHolding = ids.length > 0;
  const answer = last.then(() => put(holder, { ids, ...options }));
  last = answer.catch(() => {});
  return answer;
}

addEventListener("pagehide", () => {
  if (!isHolding) return;
  sessionStorage.setItem(FORMER, holder);
  put(holder, { ids: [] }, { keepalive: true }).catch(() => {});
});
