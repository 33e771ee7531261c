// Keeps the page fresh, and says so when it is not.
import { call, hasToken, setToken } from "./api.js";
import { byId, clock, el, fill } from "./dom.js";
import "./explain.js";
import { showHealth } from "./health.js";
import { showOffenders } from "./offenders.js";
import { showRules } from "./rules.js";

const REFRESH_MS = 2000;

let timer, heard;

/** @param {"live"|"offline"|"locked"} state */
function enter(state) {
  byId("sign-in").hidden = state !== "locked";
  byId("offline").hidden = state !== "offline";
  byId("main").hidden = state === "locked" || !heard;
  document.body.classList.toggle("stale", state !== "live");
}

/** @param {Error} error */
function showOffline(error) {
  const age = heard ? `What is below is from ${clock(heard)}. ` : "";
  fill(byId("offline"), el("strong", "The sidecar does not answer."), `${age}Still trying. (${error.message})`);
  enter("offline");
}

function askForToken() {
  fill(byId("token-error"), hasToken() && "That is not the token.");
  enter("locked");
  byId("token").focus();
}

async function refresh() {
  try {
    const status = await call("status");
    await showRules(status);
    showHealth(status);
    showOffenders(status.most_denied);
    heard = Date.now();
    enter("live");
  } catch (error) {
    if (error.status === 401) return askForToken();
    showOffline(error);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

document.addEventListener("submit", (event) => event.preventDefault());
byId("sign-in").onsubmit = () => {
  setToken(byId("token").value);
  byId("token").value = "";
  refresh();
};
refresh();
