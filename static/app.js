// Keyboard shortcuts and small conveniences. Every page works without this file.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shown = (element) => element.checkVisibility();
const keysOff = () => localStorage.getItem("keys") === "off";
const isTyping = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

let awaitingPage = false;
let awaitingGoKey = false;

// Keys

function press(element) {
  if (element.matches("input[type=search]")) element.focus();
  else element.click();
}

function moveAmongRows(step) {
  const rows = all("[data-row]");
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.querySelector("a").focus();
}

function shortcut(key) {
  if (awaitingGoKey) {
    awaitingGoKey = false;
    return document.querySelector(`[data-go="${CSS.escape(key)}"]`)?.click();
  }
  // A toast's Undo comes last in the page, and wins over the page's own.
  const target = all(`[data-key="${CSS.escape(key)}"]`).findLast((each) => shown(each) || each.dataset.dialog);
  if (target) press(target);
  else if (key === "g") awaitingGoKey = true;
  else if (key === "j" || key === "k") moveAmongRows(key === "j" ? 1 : -1);
  else if (key === "x") document.activeElement.closest("[data-row]")?.querySelector("[type=checkbox]")?.click();
  else return false;
}

document.addEventListener("keydown", (event) => {
  // While a decision is being sent, a second key press would land on a proposal that nobody has read.
  if (event.isComposing || awaitingPage || document.querySelector("dialog[open]")) return;
  if (event.repeat && !"jk".includes(event.key)) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    (event.target.closest("form") ?? document.getElementById("decide") ?? document).querySelector("[data-submit]")?.click();
  } else if (isTyping(event.target)) {
    if (event.key === "Escape") event.target.blur();
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey && (!keysOff() || event.key === "Escape")) {
    if (shortcut(event.key) !== false) event.preventDefault();
  }
});

// Clicks and selection

const clicks = {
  "[data-dialog]": (button) => document.getElementById(button.dataset.dialog).showModal(),
  "[data-dismiss]": (button) => button.closest(".toast").remove(),
  "[data-confirm]": (button, event) => confirm(button.dataset.confirm) || event.preventDefault(),
  "[data-print]": () => print(),
  "[data-fill]": (button) => {
    const field = document.getElementById(button.dataset.fill);
    field.value = button.value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    if (field.matches("input")) field.focus();
  },
  "[data-copy]": async (button) => {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    // The clipboard is only there over HTTPS and on localhost. Elsewhere the text is left selected.
    await navigator.clipboard?.writeText(text.textContent).then(() => (button.textContent = "Copied"), () => {});
  },
};

document.addEventListener("click", (event) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(event.target);
  for (const [selector, handle] of Object.entries(clicks)) {
    const element = event.target.closest(selector);
    if (element) handle(element, event);
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-keys-off]")) localStorage.setItem("keys", target.checked ? "off" : "on");
  const counter = target.form?.querySelector("[data-selected]");
  if (!counter) return;
  const boxes = all("[name=id]", target.form);
  if (target.matches("[data-select-all], [name=everything]")) boxes.forEach((box) => (box.checked = target.checked));
  else all("[name=everything]", target.form).forEach((box) => (box.checked = false));
  const count = target.form.querySelector("[name=everything]:checked")?.value ?? boxes.filter((box) => box.checked).length;
  counter.textContent = `${Number(count).toLocaleString("en")} selected`;
});

// Requests

function showError(text) {
  const toast = Object.assign(document.createElement("div"), { className: "toast error", textContent: text });
  document.getElementById("toasts").replaceChildren(toast);
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
  // Signing in again in another tab changes the token under this page's forms.
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (token && detail.verb === "post") detail.parameters.csrfmiddlewaretoken = token;
});

// A decision leaves the page, and a comment that was not posted would go with it.
document.addEventListener("htmx:confirm", (event) => {
  const isDecision = event.detail.verb === "post" && event.detail.elt.id === "decide";
  if (!isDecision || !document.getElementById("comment")?.value.trim()) return;
  if (!confirm("Your comment is not posted yet. Go on without it?")) event.preventDefault();
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.detail.target !== document.body) return;
  if (awaitingPage && event.detail.requestConfig.verb === "post") return event.preventDefault();
  awaitingPage = true;
  event.detail.xhr.addEventListener("loadend", () => (awaitingPage = false));
});

document.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  if (xhr.status === 401) showError("You are signed out. Sign in again in another tab, and this page will carry on.");
  else if (xhr.status === 503) showError("The database is full, busy or out of reach. What you typed is still here.");
  else if (xhr.status >= 500) showError("The server failed. What you typed is still here.");
});

document.addEventListener("htmx:sendError", () => showError("The server cannot be reached. What you typed is still here."));

document.addEventListener("htmx:load", ({ target }) => {
  all("[data-keys-off]").forEach((box) => (box.checked = keysOff()));
  // On a phone the tabs scroll sideways.
  for (const tab of all("nav > [aria-current]", target)) tab.parentNode.scrollLeft = tab.offsetLeft - 120;
  target.querySelector("[data-focus-first] textarea")?.focus();
  (target.querySelector("#fix") ?? target.querySelector("[data-panel]:not(:has([data-focus-first]))"))?.scrollIntoView({ block: "nearest" });
  target.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
});

// A browser shows a refused upload as a broken connection, so check the size before sending.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-most-bytes]")) return;
  const size = [...target.files].reduce((sum, file) => sum + file.size + 500, 0);
  const tooLarge = size > Number(target.dataset.mostBytes);
  target.setCustomValidity(tooLarge ? "These are too large together. Zip them, or use the command below." : "");
  target.reportValidity();
});

// The server shows and takes times in the zone that this cookie names.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const zoneCookie = `memoryreview_timezone=${encodeURIComponent(zone)}`;
if (!document.cookie.split("; ").includes(zoneCookie)) {
  document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
  const isStored = document.cookie.includes(zoneCookie);
  if (isStored && (document.body.dataset.zone ?? zone) !== zone) location.replace(location.href.split("#")[0]);
}
