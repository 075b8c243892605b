// Requests that always end, and fail with a message fit to show.

const PATIENCE_MS = 25000;

export async function request(url, options = {}) {
  let response;
  try {
    response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  } catch {
    throw new Error("The site did not answer. Check that it is running, then try again.");
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.error ?? `The site refused that (${response.status}). Reload the page and try again.`);
}

export async function getJson(url) {
  return (await request(url)).json();
}

export async function post(url, body) {
  // The cookie is the fresher of the two: signing in from another tab changes the token.
  const token =
    document.cookie.match(/(?:^|; )brrrlab_csrf=([^;]+)/)?.[1] ??
    document.querySelector("meta[name=csrf-token]").content;
  return (await request(url, { method: "POST", body, headers: { "X-CSRFToken": token } })).json();
}
