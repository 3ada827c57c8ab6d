import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { inspect } from "node:util";
import { SecretError, Verifier, VerifyError } from "hookpost-verify";

const cases = JSON.parse(readFileSync(new URL("../../../testdata/cases.json", import.meta.url)));
const good = cases.find((each) => each.scheme === "open" && each.expect === "ok");

function outcome({ scheme, secrets, headers, bodyHex, nowMs }) {
  try {
    new Verifier(scheme, secrets, { clock: () => nowMs }).verify(
      headers,
      Buffer.from(bodyHex, "hex"),
    );
    return { kind: "ok", message: "" };
  } catch (error) {
    if (error instanceof SecretError) return { kind: "invalid_secret", message: error.message };
    if (error instanceof VerifyError) return error;
    throw error;
  }
}

test("every shared case has its expected outcome", () => {
  for (const each of cases) {
    const { kind, message } = outcome(each);
    assert.equal(kind, each.expect, `${each.name}: expected ${each.expect}, got ${kind}`);
    const keys = each.secrets.map((secret) => secret.replace("whsec_", "").trim());
    assert.ok(!keys.some((key) => key && message.includes(key)), `${each.name}: a secret is shown`);
  }
});

test("headers may be a Fetch Headers, a Map, or hold arrays", () => {
  const entries = Object.entries(good.headers);
  const arrays = Object.fromEntries(entries.map(([name, value]) => [name, [value]]));
  for (const headers of [new Headers(entries), new Map(entries), { ...arrays, other: undefined }]) {
    assert.equal(outcome({ ...good, headers }).kind, "ok");
  }
});

test("a lone secret passes, and an unset one is refused", () => {
  assert.equal(outcome({ ...good, secrets: good.secrets[0] }).kind, "ok");
  assert.equal(outcome({ ...good, secrets: undefined }).kind, "invalid_secret");
});

test("a body that is not bytes is refused", () => {
  for (const body of ["{}", {}, undefined]) {
    assert.throws(() => new Verifier("open", "secret").verify(good.headers, body), /raw bytes/);
  }
});

test("an unknown scheme is refused", () => {
  assert.throws(() => new Verifier("toString", "secret"), /open, wk or standard/);
});

test("printing shows no key", () => {
  assert.equal(inspect(new Verifier("wk", "secret"), { showHidden: true }), "Verifier {}");
});

test("require gives the same classes as import", () => {
  assert.equal(createRequire(import.meta.url)("hookpost-verify").VerifyError, VerifyError);
});
