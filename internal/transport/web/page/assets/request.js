/** A refusal from Satchel, with the message that it wrote for people. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {boolean} needsSignIn The same request would pass after signing in again.
   */
  constructor(message, needsSignIn) {
    super(message);
    this.needsSignIn = needsSignIn;
  }
}

/**
 * @param {string} url
 * @param {RequestInit & {headers?: Record<string, string>}} [init]
 * @returns {Promise<any>}
 */
export async function request(url, init = {}) {
  let response, answer;
  try {
    response = await fetch(url, { ...init, headers: { Accept: "application/json", ...init.headers } });
    answer = await response.json();
  } catch {
    throw new Error("No answer came from Satchel. Check your connection, then reload to see whether this went through.");
  }
  if (!response.ok) throw new Refusal(answer.error?.message ?? `Satchel answered ${response.status}.`, answer.needsSignIn === true);
  return answer;
}

/**
 * @param {string} url
 * @param {URLSearchParams | Record<string, string>} fields
 */
export function post(url, fields) {
  return request(url, { method: "POST", body: new URLSearchParams(fields) });
}
