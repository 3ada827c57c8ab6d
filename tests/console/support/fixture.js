// A server, a browser and a receiver that the tests of one file share.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before } from "node:test";
import { launch, openPage, signIn } from "./browser.js";
import { startHookpost, startReceiver, until } from "./servers.js";

const PROFILES = `
[profiles.quick]
extends = "wk"
retry_delays = ["300ms", "300ms"]

[profiles.fragile]
extends = "standard"
retry_delays = ["1h"]
breaker = { scope = "endpoint", min_attempts = 2, open_for = "1h" }
`;

/** The receiver answers a path such as /500/name with that status, and never answers /hang. */
export function useFixture() {
  const folder = mkdtempSync(join(tmpdir(), "hookpost-profiles-"));
  const f = { addEndpoint, publish, deliveries, settled, arrivals, open };

  before(async () => {
    writeFileSync(join(folder, "hookpost.toml"), PROFILES);
    f.server = await startHookpost("--config", join(folder, "hookpost.toml"));
    f.api = f.server.api;
    f.browser = await launch();
    f.receiver = await startReceiver(({ path }) =>
      path.startsWith("/hang") ? new Promise(() => {}) : [Number(path.split("/")[1]), ""],
    );
  });

  afterEach(() => Promise.all(f.browser.contexts().map((context) => context.close())));

  after(async () => {
    await f.browser.close();
    f.receiver.stop();
    await f.server.stop();
    rmSync(folder, { recursive: true });
  });

  /** Creates the app if needed, and returns the path of its new endpoint. */
  async function addEndpoint(app, path, fields) {
    await f.api("PUT", `/apps/${app}`, {});
    const endpoint = { callbackUrl: f.receiver.url + path, ...fields };
    const { endpointId } = await f.api("POST", `/apps/${app}/endpoints`, endpoint);
    return `/apps/${app}/endpoints/${endpointId}`;
  }

  function publish(app, eventType = "order.paid", data = {}) {
    return f.server.publish(app, { eventType, data });
  }

  async function deliveries(app, query = "") {
    return (await f.api("GET", `/apps/${app}/deliveries?${query}`)).items;
  }

  function settled(app) {
    return until("none is pending", async () => !(await deliveries(app, "status=PENDING")).length);
  }

  function arrivals(path) {
    return f.receiver.requests.filter((request) => request.path === path);
  }

  /** Opens a page of the default tenant as the admin. */
  async function open(path, options) {
    const page = await openPage(f.browser, options);
    await signIn(page, f.server);
    await page.goto(`${f.server.url}/t/default${path}`);
    return page;
  }

  return f;
}

export const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
