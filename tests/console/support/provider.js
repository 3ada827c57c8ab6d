// Starts oidc-provider, and a Hookpost that signs its users in through it.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import Provider from "oidc-provider";
import { createServer, SCHEME } from "./installation.js";
import { startHookpost } from "./servers.js";

export const SECRET = "the secret of: the client+/";
export const AUDIENCE = "https://hooks.example.com/api";
const RULES = [
  "groups=ops -> admin",
  "email=boss@example.com -> admin",
  "groups=support -> viewer default",
  "app_ids=* -> integrator default/{app_ids}",
];

export function newKey() {
  return { kid: randomUUID(), ...generateKeyPairSync("rsa", { modulusLength: 2048 }) };
}

export const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");

/** Returns a JWT with some other claims, and signed with `key`. */
export function altered(token, key, claims, header) {
  const [oldHeader, oldClaims] = token
    .split(".", 2)
    .map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const signed = `${encode({ ...oldHeader, kid: key.kid, ...header })}.${encode({ ...oldClaims, ...claims })}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), key.privateKey).toString("base64url")}`;
}

/** Starts a provider, and a Hookpost that trusts it. The provider signs in `idp.account`. */
export async function startWithProvider(t, { host = "127.0.0.1", trustedHost = host } = {}) {
  // The provider warns at length that its defaults are not for production.
  t.mock.method(console, "warn", () => {});
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  const hookpost = await startHookpost(
    ...["--oidc-issuer", `${SCHEME}://${trustedHost}:${port}`, "--oidc-client-id", "hookpost"],
    ...["--oidc-client-secret", SECRET, "--oidc-audience", AUDIENCE],
    ...RULES.flatMap((rule) => ["--oidc-rule", rule]),
  );
  t.after(hookpost.stop);
  for (const appId of ["shop", "other"]) await hookpost.api("POST", "/apps", { appId });

  const idp = {
    issuer: `${SCHEME}://${host}:${port}`,
    account: { sub: "1", groups: ["ops"] },
    isDown: false,
  };
  let provider, callback;
  idp.rotate = () => {
    idp.key = newKey();
    provider = new Provider(idp.issuer, {
      jwks: { keys: [{ ...idp.key.privateKey.export({ format: "jwk" }), kid: idp.key.kid }] },
      clients: [
        {
          client_id: "hookpost",
          client_secret: SECRET,
          redirect_uris: [`${hookpost.url}/sign-in/callback`],
        },
        { client_id: "tool", client_secret: "tool", redirect_uris: [`${idp.issuer}/tool`] },
      ],
      claims: {
        openid: ["sub"],
        profile: ["preferred_username", "groups", "app_ids"],
        email: ["email", "email_verified"],
      },
      pkce: { required: (_, client) => client.clientId === "hookpost" },
      cookies: { keys: ["a key"] },
      findAccount: (_, accountId) => ({ accountId, claims: () => idp.account }),
      extraTokenClaims: () => idp.account,
      features: {
        devInteractions: { enabled: false },
        resourceIndicators: {
          useGrantedResource: () => true,
          getResourceServerInfo: (_, audience) => ({
            scope: "hooks",
            audience,
            accessTokenFormat: "jwt",
          }),
        },
      },
      ttl: { AccessToken: 600, IdToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    });
    provider.use(async (context, next) => {
      await next();
      const token = context.body?.id_token;
      if (token && idp.alterIdToken) context.body.id_token = idp.alterIdToken(token);
    });
    callback = provider.callback();
  };
  idp.rotate();
  server.on("request", async (request, response) => {
    if (idp.isDown) return request.socket.destroy();
    if (!request.url.startsWith("/interaction/")) return callback(request, response);
    if (idp.asksFirst && request.method === "GET") {
      const page =
        '<link rel="icon" href="data:,"><form method="post"><button>Continue</button></form>';
      return response.writeHead(200, { "Content-Type": "text/html" }).end(page);
    }
    const { params } = await provider.interactionDetails(request, response);
    const accountId = idp.account.sub;
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, "hooks");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });

  /** Gets an access token as a developer's own tool would. */
  idp.accessToken = async (resource = AUDIENCE) => {
    const client = { client_id: "tool", redirect_uri: `${idp.issuer}/tool` };
    const query = new URLSearchParams({
      ...client,
      response_type: "code",
      scope: "hooks",
      resource,
    });
    const { url } = await newBrowser()(`${idp.issuer}/auth?${query}`);
    const body = new URLSearchParams({
      ...client,
      grant_type: "authorization_code",
      code: url.searchParams.get("code"),
    });
    const headers = { Authorization: `Basic ${btoa("tool:tool")}` };
    const reply = await (
      await fetch(`${idp.issuer}/token`, { method: "POST", headers, body })
    ).json();
    assert.ok(reply.access_token, JSON.stringify(reply));
    return reply.access_token;
  };
  return { idp, hookpost };
}

/** Returns a function that follows redirects with cookies. `change` may alter each URL first. */
export function newBrowser() {
  const cookies = new Map();
  return async (start, change = () => {}) => {
    for (let url = new URL(start); ; ) {
      await change(url);
      const headers = { Cookie: [...cookies.values()].join("; ") };
      const response = await fetch(url, { redirect: "manual", headers });
      for (const line of response.headers.getSetCookie())
        cookies.set(line.split("=")[0], line.split(";")[0]);
      const [text, next] = [await response.text(), response.headers.get("location")];
      const session = cookies.get("hookpost_session")?.split("=")[1];
      if (!next) return { url, status: response.status, text, session };
      url = new URL(next, url);
    }
  };
}
