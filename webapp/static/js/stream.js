// One event stream for the whole tab, because browsers allow only six to a site. It is closed when idle.

const listeners = new Map();
let stream = null;
let retry = null;

// `listener` gets each message of the run, from its first. A "started" message begins the run afresh.
export function watch(url, run, listener) {
  listeners.set(run, listener);
  reconnect(url);
}

function reconnect(url) {
  stream?.close();
  clearTimeout(retry);
  if (!listeners.size) return;
  const address = new URL(url, location.href);
  for (const run of listeners.keys()) address.searchParams.append("run", run);
  stream = new EventSource(address);
  stream.onmessage = (event) => {
    const message = JSON.parse(event.data);
    listeners.get(message.run)?.(message);
    if (message.kind === "status" && !message.active) {
      listeners.delete(message.run);
      if (!listeners.size) stream.close();
    }
  };
  stream.onerror = () => {
    for (const listener of listeners.values()) listener({ kind: "offline" });
    // The browser retries by itself, from its cursor, unless the site answered with an error.
    if (stream.readyState === EventSource.CLOSED) retry = setTimeout(() => reconnect(url), 5000);
  };
}
