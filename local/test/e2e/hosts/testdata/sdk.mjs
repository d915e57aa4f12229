// The MCP TypeScript SDK finds its own way from the 401 to a payment.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [endpoint, bolt11, preimage] = process.argv.slice(1);
const redirectUrl = "http://localhost:6274/oauth/callback";
const redirect = once(createInterface({ input: process.stdin }), "line");

/** @type {Record<string, any>} */
const kept = {};
/** @type {import("@modelcontextprotocol/sdk/client/auth.js").OAuthClientProvider} */
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript SDK", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  redirectToAuthorization: (url) => console.log(url.href),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL("/api/mcp", endpoint), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const refused = newTransport();
await assert.rejects(newClient().connect(refused), UnauthorizedError);
await refused.finishAuth(new URL((await redirect)[0]).searchParams.get("code"));

const client = newClient();
await client.connect(newTransport());
// After a listing, the client checks each result against its tool's output schema.
assert.ok((await client.listTools()).tools.some((tool) => tool.name === "wallet_pay_invoice"));
const pay = (bolt11) => client.callTool({ name: "wallet_pay_invoice", arguments: { bolt11 } });
assert.equal((await pay(bolt11)).structuredContent.preimage, preimage);
assert.equal((await pay("garbled")).structuredContent.error.code, "INVALID_INVOICE");

const { refresh_token } = kept.tokens;
kept.tokens.access_token = "spoilt";
assert.equal((await pay(bolt11)).structuredContent.alreadyPaid, true);
assert.notEqual(kept.tokens.refresh_token, refresh_token);

await client.close();
console.log("finished");
process.stdin.destroy();
