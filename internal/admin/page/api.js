// Calls to the admin API. Addresses are relative, so the page also works under a proxy's path.

const TOKEN = "extauthz-token";
const PATIENCE_MS = 10000;

/** @type {(token: string) => void} */
export const setToken = (token) => sessionStorage.setItem(TOKEN, token.trim());

/** @type {() => boolean} */
export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));

/**
 * GETs a path, or POSTs a body to it. A refusal throws an Error that has the HTTP status.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  // A header is bytes, and the token's are UTF-8.
  if (hasToken()) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(TOKEN)))}`;
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({ error: `the answer was ${response.status}` }));
  throw Object.assign(new Error(error), { status: response.status });
}

/** @type {(name: string, limit: number) => Promise<{matched: number, rules: any[]}>} */
export const findRules = (name, limit) => call(`rules?${new URLSearchParams({ name: name.trim(), limit })}`);

/**
 * Makes a source of turns, by which a slow answer can tell that a newer question has been asked.
 * @returns {() => () => boolean} takes a turn, and gives a test of whether it is still the latest
 */
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}
