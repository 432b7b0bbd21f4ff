// The page's language, and numbers and times as that language writes them.

import { TEXTS } from "./texts.js";

const LANGUAGE = "askonce-language";
const LOCALES = { en: "en", zh: "zh-CN" };

let language = localStorage.getItem(LANGUAGE) ?? navigator.language.slice(0, 2);
if (!(language in LOCALES)) language = "en";

export const locale = () => LOCALES[language];

export function switchLanguage() {
  language = language === "en" ? "zh" : "en";
  localStorage.setItem(LANGUAGE, language);
}

// A key with no text, such as a cause from a newer node, is shown as it is.
export function say(key, values = {}) {
  const text = TEXTS[key]?.[language === "en" ? 0 : 1] ?? key;
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

// Chinese puts no space between sentences.
export const sentences = (...texts) => texts.filter(Boolean).join(language === "en" ? " " : "");

export function translatePage() {
  document.documentElement.lang = locale();
  for (const node of document.querySelectorAll("[data-say]")) {
    node.textContent = say(node.dataset.say);
  }
  for (const node of document.querySelectorAll("[data-label]")) {
    node.setAttribute("aria-label", say(node.dataset.label));
    if ("placeholder" in node) node.placeholder = say(node.dataset.label);
  }
}

// A user's text inside one of our sentences: shortened, and isolated from the sentence's direction.
export function quoted(text) {
  const characters = [...text];
  const short = characters.length > 60 ? `${characters.slice(0, 60).join("")}…` : text;
  return `“\u2068${short}\u2069”`;
}

export const count = (value, options) => value.toLocaleString(locale(), options);

export function brief(value) {
  return count(value, Math.abs(value) < 1e5 ? {} : { notation: "compact", maximumSignificantDigits: 3 });
}

export function percent(share) {
  const digits = share < 0.1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 };
  return count(share, { style: "percent", ...digits });
}

export function money(amount, currency) {
  const digits = amount && Math.abs(amount) < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return count(amount, { style: "currency", currency, ...digits });
}

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? UNITS.at(-1);
  return count(seconds / size, { style: "unit", unit, maximumFractionDigits: 1 });
}

export function clock(seconds, options = {}) {
  const shown = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...options };
  return new Date(seconds * 1000).toLocaleString(locale(), shown);
}

export const moment = (seconds) => clock(seconds, { month: "short", day: "numeric" });

export const instant = (seconds) =>
  clock(seconds, { month: "short", day: "numeric", second: "2-digit" });
