// A strict OAuth client checks every answer against the RFCs, for each way to authenticate.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import * as oauth from "oauth4webapi";

const issuer = new URL(process.argv[1]);
const resource = new URL("/api/mcp", issuer);
const redirectUri = "https://app.example/callback";
const redirects = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const options = { [oauth.allowInsecureRequests]: true };

const protectedResource = await oauth.processResourceDiscoveryResponse(resource, await oauth.resourceDiscoveryRequest(resource, options));
const server = await oauth.processDiscoveryResponse(issuer, await oauth.discoveryRequest(issuer, { ...options, algorithm: "oauth2" }));
assert.deepEqual(protectedResource.authorization_servers, [server.issuer]);

/** @param {string} accessToken */
const ping = (accessToken) =>
  oauth.protectedResourceRequest(accessToken, "POST", resource, new Headers({ "Content-Type": "application/json" }), '{"jsonrpc":"2.0","id":1,"method":"tools/list"}', options);

const methods = { none: oauth.None, client_secret_post: oauth.ClientSecretPost, client_secret_basic: oauth.ClientSecretBasic };
for (const [method, authenticate] of Object.entries(methods)) {
  const metadata = { redirect_uris: [redirectUri], token_endpoint_auth_method: method };
  const client = await oauth.processDynamicClientRegistrationResponse(await oauth.dynamicClientRegistrationRequest(server, metadata, options));
  assert.equal(client.token_endpoint_auth_method, method);
  const authentication = authenticate(client.client_secret);
  const refresh = async (token, as = authentication) =>
    oauth.processRefreshTokenResponse(server, client, await oauth.refreshTokenGrantRequest(server, client, as, token, options));

  const [verifier, state] = [oauth.generateRandomCodeVerifier(), oauth.generateRandomState()];
  const query = new URLSearchParams({
    response_type: "code", client_id: client.client_id, redirect_uri: redirectUri, state, resource: resource.href,
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier), code_challenge_method: "S256",
  });
  console.log(`${server.authorization_endpoint}?${query}`);
  const answer = oauth.validateAuthResponse(server, client, new URL((await redirects.next()).value), state);
  const redeemed = await oauth.authorizationCodeGrantRequest(server, client, authentication, answer, redirectUri, verifier, options);
  const first = await oauth.processAuthorizationCodeResponse(server, client, redeemed);

  if (method !== "none") await assert.rejects(refresh(first.refresh_token, authenticate("wrong")), { status: 401 });
  const second = await refresh(first.refresh_token);
  assert.equal((await ping(second.access_token)).status, 200);

  await oauth.processRevocationResponse(await oauth.revocationRequest(server, client, authentication, second.refresh_token, options));
  await assert.rejects(ping(second.access_token), ({ cause: [challenge] }) => challenge.parameters.error === "invalid_token");
  await assert.rejects(refresh(second.refresh_token), { error: "invalid_grant" });
}
console.log("finished");
process.stdin.destroy();
