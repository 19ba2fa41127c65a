// Signing in, an empty store that a live daemon fills, a slow query and a lost server.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { browser, close, newPage, open, run, scratch, serve, settle, start } from "./rig.mjs";

after(() => browser.close());

test("an empty store says so, and the page fills by itself as a live daemon writes", async () => {
  const store = join(scratch, "live");
  writeFileSync(
    join(scratch, "none.csv"),
    "producer,set_name,epoch,seq,time_ns,job_id,component_id,app_id,value\n",
  );
  run("bin/tessera", "copy", "--from", join(scratch, "none.csv"), "--to", store);
  const server = await serve(store);
  const page = await newPage(server.origin);
  await page.clock.install();
  await page.goto(`${server.origin}/?last=15m${server.token}`);
  await page.getByText("The store is empty.").waitFor();
  assert.doesNotMatch(page.url(), /token/);

  const node = join(scratch, "node");
  mkdirSync(join(node, "plugins.d"), { recursive: true });
  const stores = [{ plugin: "history", options: { path: store } }];
  writeFileSync(
    join(node, "tesserad.json"),
    JSON.stringify({ producer: "<b>live", state_dir: "state", stores }),
  );
  for (const plugin of ["cpustat", "meminfo"])
    writeFileSync(
      join(node, `plugins.d/${plugin}.json`),
      JSON.stringify({ plugin, interval: "200ms" }),
    );
  const daemon = start("bin/tesserad", "--config", node);
  try {
    for (let tries = 0; (await page.locator("[data-plot]").count()) < 2; ++tries) {
      assert(tries < 300, await page.innerText("main"));
      await setTimeout(200);
      await page.clock.runFor(30_000);
    }
    assert.match(await page.innerText(".tiles"), /^<b>live\n[\d.]+%$/);
    // The pages name the metrics of the real health sets.
    for (const link of ["Health", "Events", "Hardware", "Jobs"]) {
      await page.getByRole("link", { name: link }).click();
      await settle(page);
      assert.deepEqual(await page.locator("[role=alert]").allInnerTexts(), []);
    }
  } finally {
    daemon.kill();
  }
  await close(page);
});

test("a node that is off on purpose does not report, a paused one adds to no total, and without a collector no alert is counted", async () => {
  const start = 1766620800;
  const folder = join(scratch, "csv");
  mkdirSync(folder);
  const write = (schema, columns, rows) =>
    writeFileSync(
      join(folder, `${schema}.csv`),
      [
        `producer,set_name,epoch,seq,time_ns,job_id,component_id,app_id,${columns}`,
        ...rows.map(
          ([node, minute, values]) =>
            `${node},${schema},0000000000000001,${minute + 1},${start + 60 * minute}000000000,,,,${values}`,
        ),
      ].join("\n") + "\n",
    );
  const minutes = [...Array(20).keys()];
  write(
    "loadavg",
    "load1min",
    minutes.flatMap((minute) =>
      (minute < 7 ? ["on", "off"] : ["on"]).map((node) => [node, minute, 1.5]),
    ),
  );
  write("tessera_producers", "row_label,state", [
    ["mon", 9, "off,exempt"],
    ["mon", 9, "on,reporting"],
    ["mon", 9, "paused,reporting"],
  ]);
  write("meminfo", "MemTotal,MemAvailable", [
    ...minutes.map((minute) => ["on", minute, "3145728,1048576"]),
    ["paused", 1, "9437184,1048576"],
  ]);
  run("bin/tessera", "copy", "--from", folder, "--to", join(scratch, "exempt"));
  const server = await serve(join(scratch, "exempt"));
  const shownAt = async (minute) => {
    const page = await open(server, `since=${start}&until=${start + 60 * minute}`);
    const shown = await page.innerText("main");
    await close(page);
    return shown;
  };
  const watched = await shownAt(10);
  assert.match(watched, /Nodes reporting\n2\n0 silent\nAlerts firing\n0\n/);
  assert.match(watched, /\n2(\.0+)?\sGiB\ntotal of 1 node\n/);
  assert.match(watched, /No alert is firing/);
  const unwatched = await shownAt(19);
  assert.doesNotMatch(unwatched, /Alerts firing\n0|No alert is firing/);
  assert.match(unwatched, /No collector has told of its alerts/);
});

const store = join(scratch, "store");
run("tests/bin/made_up_site", store, "--nodes", "16", "--length", "1h");

test("without the token a page asks for it", async () => {
  const marks = 'a%b^{c}"\\`#&+';
  writeFileSync(join(scratch, "token"), marks, { mode: 0o600 });
  const server = await serve(store, "--token-file", join(scratch, "token"));
  const page = await newPage(server.origin);
  await page.goto(`${server.origin}/?page=events`);
  for (const [token, text] of [
    ["wröng €", "did not take that token"],
    [marks, "Any severity"],
  ]) {
    await page.getByLabel("Token").fill(token);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByText(text).waitFor({ state: "attached" });
  }
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("This server needs a token").waitFor();
  page.problems = page.problems.filter((problem) => !problem.includes("401"));
  await close(page);
});

test("a slow query, its deadline, an empty period and a lost server each have their state", async () => {
  const server = await serve(store, "--timeout", "8s");
  const page = await open(server, "since=1000000000&until=1000003600");
  await page.getByText("No node has samples of a figure in this period.").waitFor();

  // Opening the job index then waits for ever, as on a dead disk.
  rmSync(join(store, "jobs.db"));
  execFileSync("mkfifo", [join(store, "jobs.db")]);
  await page.getByRole("link", { name: "Jobs" }).click();
  await page.getByText(/Still reading, after \d+ s/).waitFor();
  await page.getByRole("alert").getByText("the query took over 8s").waitFor();
  rmSync(join(store, "jobs.db"));
  await page.getByRole("button", { name: "Try again" }).click();
  await page.getByText("No job matches.").waitFor();

  server.child.kill("SIGKILL");
  await page.getByRole("link", { name: "Events" }).click();
  await page.getByRole("alert").getByText("The server does not answer.").waitFor();
  page.problems = page.problems.filter((problem) => !/504|ERR_CONNECTION|ERR_EMPTY/.test(problem));
  await close(page);
});
