// Checks that each figure leads to exactly the rows that it counts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { follow, press, sees } from "./support/browser.js";
import { useFixture } from "./support/fixture.js";
import { until } from "./support/servers.js";

const f = useFixture();

const rows = (page) => page.locator("main tbody tr");

async function leadsTo(page, link, count) {
  await Promise.all([page.waitForNavigation(), link.click()]);
  assert.equal(await rows(page).count(), count, page.url());
  await page.goBack();
}

test("the overview's totals and bars lead to the attempts that they count", async () => {
  const broken = await f.addEndpoint("counted", "/500/counted", { profile: "quick" });
  await f.addEndpoint("counted", "/200/counted");
  await Promise.all([f.publish("counted"), f.publish("counted")]);
  await f.settled("counted");

  const page = await f.open("/apps/counted");
  await leadsTo(page, page.getByRole("link", { name: "8", exact: true }), 8);
  await leadsTo(page, page.locator("a.legend", { hasText: "6 failed" }), 6);
  await leadsTo(page, page.getByRole("link", { name: "6 consecutive failures" }), 6);
  let inBars = 0;
  for (const bar of await page.locator(".canvas svg a").all()) {
    const count = Number.parseInt(await bar.textContent(), 10);
    await leadsTo(page, bar.locator("rect"), count);
    inBars += count;
  }
  assert.equal(inBars, 6);

  // Both deliveries were created before this period, in which only retries ended.
  const query = `endpointId=${broken.split("/").at(-1)}`;
  const [{ deliveryId }] = await f.deliveries("counted", query);
  const { attempts } = await f.api("GET", `/apps/counted/deliveries/${deliveryId}`);
  await page.goto(`${f.server.url}/t/default/attempts?${query}&since=${attempts[2].startedAt}`);
  const own = page.locator(`tr:has([href$="#${deliveryId}"]) td:nth-child(4)`);
  assert.deepEqual(await own.allTextContents(), ["3"]);
  assert.deepEqual(page.errors, []);
});

test("consecutive failures leave out those before the last success", async () => {
  const endpoint = await f.addEndpoint("streak", "/400/streak", { profile: "quick" });
  for (const status of [400, 200, 400]) {
    await f.api("PATCH", endpoint, { callbackUrl: `${f.receiver.url}/${status}/streak` });
    await f.publish("streak");
    await f.settled("streak");
  }
  const page = await f.open("/apps/streak");
  await leadsTo(page, page.getByRole("link", { name: "3 consecutive failures" }), 3);
});

test("a daily bar is a local day, even 5:45 from UTC", async () => {
  await f.addEndpoint("daily", "/200/daily");
  await f.publish("daily");
  await f.settled("daily");
  const page = await f.open("/apps/daily?period=month", { timezoneId: "Asia/Kathmandu" });
  const links = await page.$$eval(".chart:first-child .canvas > a", (all) =>
    all.map((a) => a.href),
  );
  assert.equal(links.length, 30);
  for (const link of links) assert.match(new URL(link).searchParams.get("since"), /T18:15:00/);
  await page.getByText("Show the charts as a table").click();
  await leadsTo(page, page.getByRole("link", { name: "1", exact: true }).last(), 1);
});

test("a replay's figures lead to its own deliveries", async () => {
  const endpoint = await f.addEndpoint("again", "/400/again", { profile: "quick" });
  await Promise.all([f.publish("again"), f.publish("again")]);
  await f.settled("again");
  await f.api("PATCH", endpoint, { callbackUrl: `${f.receiver.url}/200/again` });
  const { replayId } = await f.api("POST", "/apps/again/replays", { since: new Date(0) });
  await f.publish("again");
  await until("all have arrived", () => f.arrivals("/200/again").length === 3);
  await f.settled("again");

  const page = await f.open(`/apps/again/replays/${replayId}`);
  const figure = (name) => page.locator(`div:has(> dt:text-is("${name}")) a`);
  await leadsTo(page, figure("Deliveries created"), 2);
  await leadsTo(page, figure("Succeeded"), 2);
  await leadsTo(page, figure("Failed"), 0);
});

test("a bulk replay from a long list reaches back to its oldest event", async () => {
  const endpoint = await f.addEndpoint("long", "/200/long", { status: "DISABLED" });
  const first = await f.api("GET", `/apps/long/events/${await f.publish("long")}`);
  await until("a second has passed", () => Date.now() > Date.parse(first.createdAt) + 1000);
  for (let round = 0; round < 20; round++) {
    await Promise.all(Array.from({ length: 50 }, () => f.publish("long")));
  }
  const page = await f.open("/apps/long/deliveries?status=DROPPED");
  await follow(page, "Bulk replay");
  await f.api("PATCH", endpoint, { status: "ACTIVE" });
  await press(page, "Preview");
  await sees(page, "This will create 1,001 deliveries.");
});

test("a bulk replay says which of the list's filters it can't use, and finds its events", async () => {
  await f.addEndpoint("bulk", "/400/bulk", { profile: "quick" });
  const eventId = await f.publish("bulk");
  await f.settled("bulk");
  await f.api("POST", `/apps/bulk/events/${eventId}/replay`, {});
  await f.settled("bulk");
  const [{ createdAt }] = await f.deliveries("bulk");

  const page = await f.open(`/apps/bulk/deliveries?since=${createdAt}&eventId=${eventId}`);
  await follow(page, "Bulk replay");
  await sees(page, "This starts earlier than the list did.");
  await press(page, "Preview");
  await sees(page, "This will create 1 delivery.");
  await sees(page.locator(".notice.warn"), `Event ID: ${eventId}`);
  await follow(page, "Open that event to replay it alone");
  await page.waitForURL(`**/events/${eventId}`);
});
