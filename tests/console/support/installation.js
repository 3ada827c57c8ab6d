// Runs the real binary in the setup that HOOKPOST_TEST_DATABASE names:
//
//   sqlite    one node with --dev. This is the default.
//   postgres  the same on PostgreSQL.
//   cluster   two nodes on PostgreSQL without --dev, behind an HTTPS proxy that alternates.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const ADMIN_TOKEN = "the-admin-token-of-the-browser-tests";
const SETUP = process.env.HOOKPOST_TEST_DATABASE ?? "sqlite";
export const SCHEME = SETUP === "cluster" ? "https" : "http";
/** scripts/test-console has made the certificate, and told Node.js to trust it. */
const CERTIFICATE = process.env.NODE_EXTRA_CA_CERTS;

function psql(statement) {
  execFileSync("psql", ["--no-psqlrc", process.env.HOOKPOST_TEST_POSTGRES, "-c", statement]);
}

/** Returns the variables that name a new database, and a function that removes it. */
function createDatabase() {
  if (SETUP === "sqlite") {
    const data = mkdtempSync(join(tmpdir(), "hookpost-console-"));
    return [{ HOOKPOST_DATA: data }, () => rmSync(data, { recursive: true })];
  }
  const name = `hookpost_console_${randomBytes(8).toString("hex")}`;
  psql(`CREATE DATABASE ${name}`);
  const url = Object.assign(new URL(process.env.HOOKPOST_TEST_POSTGRES), { pathname: name });
  const env = {
    HOOKPOST_DATABASE: url.href,
    HOOKPOST_MASTER_KEY: randomBytes(32).toString("base64"),
  };
  return [env, () => psql(`DROP DATABASE ${name} WITH (FORCE)`)];
}

/** Creates a server that has HTTPS if the setup has. */
export function createServer(listener) {
  if (SCHEME === "http") return http.createServer(listener);
  const pem = readFileSync(CERTIFICATE);
  return https.createServer({ key: pem, cert: pem }, listener);
}

async function startProxy(nodes) {
  let turn = 0;
  const proxy = createServer((incoming, response) => {
    const headers = { ...incoming.headers, "x-forwarded-proto": "https" };
    const options = { method: incoming.method, path: incoming.url, headers, agent: false };
    const forwarded = http.request(nodes[turn++ % nodes.length].url, options, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders)),
    );
    incoming.pipe(forwarded).on("error", () => response.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  return `https://127.0.0.1:${proxy.address().port}`;
}

/** Returns `{ url, log, signal, stop }`. `signal` sends a signal to every node. */
export async function install(flags) {
  const [env, removeDatabase] = createDatabase();
  const nodes = [];
  const server = { url: "", log: "", signal, stop };

  async function startNode(...own) {
    const child = spawn(
      process.env.HOOKPOST_BINARY,
      ["serve", "--listen", "127.0.0.1:0", ...own, ...flags],
      { env: { ...env, HOOKPOST_ADMIN_TOKEN: ADMIN_TOKEN } },
    );
    const closed = once(child, "close");
    child.stderr.on("data", (chunk) => {
      server.log += chunk;
    });
    for await (const line of createInterface(child.stdout)) {
      const url = line.match(/listening on (\S+)/)?.[1];
      if (url) return nodes.push({ child, closed, url });
    }
    assert.fail(server.log);
  }

  function signal(name) {
    for (const { child } of nodes) child.kill(name);
  }

  async function stop() {
    signal("SIGKILL");
    await Promise.all(nodes.map(({ closed }) => closed));
    removeDatabase();
    assert.doesNotMatch(server.log, /ERROR|lacks a message/);
  }

  if (SETUP === "cluster") {
    server.url = await startProxy(nodes);
    const receivers = ["--allow-http", "--allow-net", "127.0.0.0/8", "--allow-net", "::1/128"];
    const own = [...receivers, "--trusted-proxy", "127.0.0.1/32", "--public-url", server.url];
    own.push("--ca-cert", CERTIFICATE);
    await Promise.all([startNode(...own), startNode(...own)]);
  } else {
    await startNode("--dev");
    server.url = nodes[0].url;
  }
  return server;
}
