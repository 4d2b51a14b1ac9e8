// Numbers, times and names, as people read them.

export const percent = (share, digits = 0) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const number = (value) => value.toLocaleString("en");
export const brief = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const dateAndTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** A time of the last hours needs no date. */
export function moment(time) {
  const date = new Date(time);
  return Date.now() - date < 20 * 3600e3 ? date.toLocaleTimeString([], { timeStyle: "short" }) : dateAndTime(date);
}

/** The service's names are such as v2-1f4ac3f5, or step-120 for weights that have had no trial. */
export const versionName = (name) => (/^v\d/.test(name) ? `Version ${parseInt(name.slice(1))}` : "Latest training");
