// Asking the server. A failure is an error with a `status`, which is 0 if the server did not answer.

const GONE = "Alula has stopped. Start `alula app` again, and open the address that it prints";

export const REFUSED = 400;
export const CONFLICT = 409;

async function ask(url, options) {
  const response = await fetch(`api/${url}`, options).catch(() => null);
  if (response?.ok) return response;
  // A server that was started again has a new token, and refuses this page.
  if (!response || response.status === 403) throw Object.assign(new Error(GONE), { status: 0 });
  const text = await response.text();
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw Object.assign(new Error(isJson ? JSON.parse(text).error : text), { status: response.status });
}

const read = (name, query = {}) => ask(`${name}?${new URLSearchParams(query)}`);

export const get = async (name, query) => (await read(name, query)).json();
export const getPicture = async (name, query) => createImageBitmap(await (await read(name, query)).blob());
export const post = async (name, body = {}) => (await ask(name, { method: "POST", body: JSON.stringify(body) })).json();

/** Makes `work` run one call at a time. Calls that come meanwhile are merged into one more run, which they await. */
export function latestOnly(work) {
  let running = Promise.resolve();
  let waiting = null;
  return () => {
    waiting ??= running.then(() => {
      waiting = null;
      return work();
    });
    running = waiting.catch(() => {}); // its callers are told
    return waiting;
  };
}
