/** For a refusal without a message, as from a gateway in front of Satchel. */
export const turnedAway = "Satchel could not take this just now. Wait a moment, then reload the page and try again.";

/** A refusal from Satchel, with the message that it wrote for people. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {boolean} needsSignIn The same request would pass after signing in again.
   * @param {{label: string, path: string}} [remedy] A link to show after the message.
   */
  constructor(message, needsSignIn, remedy) {
    super(message);
    this.needsSignIn = needsSignIn;
    this.remedy = remedy;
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
  if (!response.ok) throw new Refusal(answer.error?.message ?? turnedAway, answer.needsSignIn === true, answer.remedy);
  return answer;
}

/**
 * @param {string} url
 * @param {URLSearchParams | Record<string, string>} fields
 */
export function post(url, fields) {
  return request(url, { method: "POST", body: new URLSearchParams(fields) });
}
