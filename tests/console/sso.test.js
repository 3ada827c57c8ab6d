// Single sign-on and access tokens, against oidc-provider.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  accessibilityViolations,
  expectHttpError,
  follow,
  launch,
  openPage,
  press,
  sees,
} from "./support/browser.js";
import {
  AUDIENCE,
  altered,
  encode,
  newBrowser,
  newKey,
  SECRET,
  startWithProvider,
} from "./support/provider.js";
import { ADMIN_TOKEN, until } from "./support/servers.js";

function signIn(hookpost, change, next = "/") {
  return newBrowser()(`${hookpost.url}/sign-in/sso?${new URLSearchParams({ next })}`, change);
}

async function call(hookpost, token, method, path, body) {
  const headers = { Authorization: `Bearer ${token}`, "X-Open-Tenant-Id": "default" };
  const url = `${hookpost.url}/api/open/console/v1${path}`;
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  return { status: response.status, body: await response.json() };
}

function assertRefused(page, status, cause) {
  assert.deepEqual([page.status, page.session], [status, undefined], page.text);
  assert.match(page.text, cause);
}

test("claims decide a user's role, and a user is their issuer and subject", async (t) => {
  const { idp, hookpost } = await startWithProvider(t);
  await hookpost.api("POST", "/users", {
    username: "sam",
    password: "a long password",
    role: "admin",
  });
  idp.account = { sub: "1", preferred_username: "sam", groups: ["support"] };
  const first = await signIn(hookpost, undefined, "/t/default/events?eventType=a");
  assert.equal(first.url.href, `${hookpost.url}/t/default/events?eventType=a`);
  const [user] = (await hookpost.api("GET", "/users")).items;
  assert.match(user.username, /^sam-[0-9a-f]{6}$/);
  assert.deepEqual(
    [user.role, user.tenantIds, user.issuer, user.subject],
    ["viewer", ["default"], idp.issuer, "1"],
  );
  assert.equal((await call(hookpost, first.session, "POST", "/apps", {})).status, 403);
  const password = { username: user.username, password: "" };
  assert.equal((await call(hookpost, "", "POST", "/login", password)).status, 401);
  const takeOver = await call(hookpost, ADMIN_TOKEN, "PATCH", `/users/${user.username}`, {
    password: "a long password",
  });
  assert.equal(takeOver.body.code, "403014");

  idp.account = { sub: "1", preferred_username: "renamed", app_ids: ["shop", "missing"] };
  const second = await signIn(hookpost, undefined, "//elsewhere.example");
  assert.equal(second.url.href, `${hookpost.url}/t/default/apps/shop`);
  const { role, apps } = await hookpost.api("GET", `/users/${user.username}`);
  assert.deepEqual([role, apps], ["integrator", ["default/shop"]]);

  idp.account = { sub: "1", groups: ["sales"] };
  assertRefused(await signIn(hookpost), 403, /no access/);
  assert.equal((await call(hookpost, second.session, "GET", "/apps/shop/endpoints")).status, 403);
  idp.account = { sub: "2", preferred_username: "stranger" };
  assertRefused(await signIn(hookpost), 403, /no access/);
  assert.equal((await hookpost.api("GET", "/users")).items.length, 2);
  const log = (await hookpost.api("GET", "/audit-log?address=127.0.0.1")).items;
  assert.deepEqual(
    log
      .filter((entry) => entry.action.startsWith("SIGN") && entry.subject)
      .map((entry) => `${entry.action} ${entry.subject}`),
    [
      "SIGN_IN_FAILED stranger",
      ...["SIGN_IN_FAILED", "SIGNED_IN", "SIGNED_IN"].map((action) => `${action} ${user.username}`),
    ],
  );
});

test("a wrong state, nonce, PKCE challenge, issuer, audience, key or time signs nobody in", async (t) => {
  const { idp, hookpost } = await startWithProvider(t);
  const set = (path, name, value) => (url) =>
    url.pathname === path && url.searchParams.set(name, value);
  assertRefused(
    await signIn(hookpost, set("/sign-in/callback", "state", "x")),
    400,
    /not for the sign-in/,
  );
  assertRefused(await signIn(hookpost, set("/auth", "nonce", "x")), 400, /nonce/);
  assertRefused(
    await signIn(hookpost, set("/auth", "code_challenge", "x".repeat(43))),
    400,
    /invalid_grant/,
  );
  assertRefused(await signIn(hookpost, set("/auth", "prompt", "none")), 400, /login_required/);
  await signIn(hookpost, async (url) => {
    if (url.pathname === "/sign-in/callback")
      assertRefused(await newBrowser()(url), 400, /has not begun/);
  });

  for (const [key, claims, cause] of [
    [idp.key, { iss: "https://other.example" }, /issuer/],
    [idp.key, { aud: "another-client" }, /audience/],
    [idp.key, { aud: ["hookpost", "other"], azp: "other" }, /another client/],
    [idp.key, { exp: 1_000_000_000 }, /expired/i],
    [{ ...newKey(), kid: idp.key.kid }, {}, /Signature/],
  ]) {
    idp.alterIdToken = (token) => altered(token, key, claims);
    assertRefused(await signIn(hookpost), 400, cause);
  }
  idp.alterIdToken = (token) => altered(token, idp.key, {});
  assert.ok((await signIn(hookpost)).session);
  assert.ok(!hookpost.log.includes(SECRET) && !hookpost.log.includes("eyJ"));
});

test("a provider that calls itself by another issuer is not used", async (t) => {
  const { hookpost } = await startWithProvider(t, { trustedHost: "localhost" });
  assertRefused(await signIn(hookpost), 503, /not available/);
  assert.match(hookpost.log, /unexpected issuer/);
});

test("a developer calls the subscription routes with the provider's access token", async (t) => {
  const { idp, hookpost } = await startWithProvider(t);
  idp.account = { sub: "7", preferred_username: "partner", app_ids: ["shop"] };
  const token = await idp.accessToken();
  const subscribe = (token, app = "shop") =>
    call(hookpost, token, "PUT", `/apps/${app}/subscriptions/a`, {
      callbackUrl: "http://127.0.0.1:9/",
    });
  assert.equal((await subscribe(token)).body.credentialId, "a");
  assert.equal((await subscribe(token, "other")).body.code, "403002");
  assert.equal((await hookpost.api("GET", "/apps/shop/history")).items[0].actor.id, "partner");
  const lasting = {
    name: "n",
    role: "integrator",
    appId: "shop",
    expiresAt: "2099-01-01T00:00:00Z",
  };
  assert.equal((await call(hookpost, token, "POST", "/tokens", lasting)).body.code, "403004");

  const unsigned = `${encode({ alg: "none" })}.${token.split(".")[1]}.`;
  for (const [wrong, cause] of [
    [await idp.accessToken("https://another.example/api"), /audience/],
    [altered(token, idp.key, { aud: ["hookpost", AUDIENCE] }), /audience/],
    [altered(token, idp.key, { iss: "https://other.example" }), /issuer/],
    [altered(token, idp.key, { exp: 1_000_000_000 }), /expired/i],
    [altered(token, idp.key, { nbf: 4_000_000_000 }), /not valid yet/],
    [altered(token, idp.key, {}, { typ: "logout+jwt" }), /type/],
    [altered(token, newKey(), {}), /Signature/],
    [unsigned, /Signature/],
    ["not.a.token", /not a JWT/],
  ]) {
    const { status, body } = await subscribe(wrong);
    assert.equal(status, 401, String(cause));
    assert.match(body.message, cause);
  }
  idp.account = { sub: "8" };
  assert.equal((await subscribe(await idp.accessToken())).body.code, "403012");
});

test("rotated keys are picked up at once, and a provider that is down locks no admin out", async (t) => {
  const { idp, hookpost } = await startWithProvider(t);
  const read = async (token) => (await call(hookpost, token, "GET", "/apps")).status;
  const old = await idp.accessToken();
  idp.isDown = true;
  assert.equal(await read(old), 503);
  assertRefused(await signIn(hookpost), 503, /admin token/);
  assert.equal(await read(ADMIN_TOKEN), 200);

  idp.isDown = false;
  await until("the provider is used again", async () => (await read(old)) === 200);
  idp.rotate();
  const [current, { session }] = [await idp.accessToken(), await signIn(hookpost)];
  assert.deepEqual([await read(session), await read(current), await read(old)], [200, 200, 401]);
  idp.rotate();
  const newest = await idp.accessToken();
  assert.equal(await read(newest), 200);

  idp.isDown = true;
  assert.deepEqual([await read(session), await read(newest)], [200, 200]);
});

test("a user's tokens end with their claims, and only a verified address counts", async (t) => {
  const { idp, hookpost } = await startWithProvider(t);
  idp.account = { sub: "1", email: "boss@example.com", email_verified: true };
  const { session } = await signIn(hookpost);
  const { accessToken } = (
    await call(hookpost, session, "POST", "/tokens", { name: "n", role: "admin" })
  ).body;
  assert.equal((await call(hookpost, accessToken, "GET", "/users")).status, 200);

  idp.account = { sub: "1", email: "boss@example.com", email_verified: false };
  assertRefused(await signIn(hookpost), 403, /no access/);
  assert.equal((await call(hookpost, accessToken, "GET", "/users")).status, 401);
  idp.account = { sub: "1", email: "other@example.com", email_verified: true };
  idp.alterIdToken = (token) => altered(token, idp.key, { email: "boss@example.com" });
  assertRefused(await signIn(hookpost), 403, /no access/);
});

test("a browser signs in at a provider on another site, and returns to its page", async (t) => {
  const { idp, hookpost } = await startWithProvider(t, { host: "localhost" });
  const browser = await launch();
  t.after(() => browser.close());
  idp.asksFirst = true;
  const signInAs = async (account) => {
    idp.account = account;
    const page = await openPage(browser);
    await page.goto(`${hookpost.url}/t/default/events?eventType=a`);
    assert.deepEqual(await accessibilityViolations(page), []);
    await follow(page, "Sign in with single sign-on");
    await press(page, "Continue");
    return page;
  };

  const page = await signInAs({ sub: "1", preferred_username: "sam", groups: ["support"] });
  await page.waitForSelector("nav.side");
  await sees(page.getByRole("banner"), "sam");
  assert.equal(page.url(), `${hookpost.url}/t/default/events?eventType=a`);
  const refused = await signInAs({ sub: "2" });
  await sees(refused, "no access");
  expectHttpError(refused, 403);
  assert.deepEqual([...page.errors, ...refused.errors], []);
});
