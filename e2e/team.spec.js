// The team server's pages: the library, sharing, comparisons, the dashboard and the settings.

import { mkdtempSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "@playwright/test";
import { HEADLESS, WALL_CLOCK } from "./harness.js";
import { button, link, selection, settled, timeline } from "./page.js";
import { commit, expectRefusals, GOOD_COMMITS, signIn, test } from "./team-fixtures.js";

const WATER = "Transparent/Render pass 1/Water";
const MARKUP = "<img src=x onerror=alert(1)>";

const dialog = (page) => page.getByRole("dialog");
const code = (page) => page.getByRole("region", { name: "Shader code" });
const rows = (page, name) => page.getByRole("table", { name }).locator("tbody tr");

const views = (page) =>
  timeline(page).evaluateAll((all) => all.map((canvas) => canvas.dataset.view.split("..").map(Number)));

async function selectWater(page) {
  await settled(page);
  await page.getByRole("row", { name: /water\.frag/ }).dblclick();
  await expect(selection(page)).toContainText("water.frag");
  await settled(page);
  await page.keyboard.press("f");
  await settled(page);
}

async function share(page) {
  await button(page, "Share").click();
  await button(page, "Create link").click();
  return page.getByLabel("Share link").inputValue();
}

test("upload in the browser, share the view with an outsider, and revoke", async ({
  page,
  team,
  otherBrowser,
  demo,
}) => {
  await team.api("PUT", "projects/game", {});
  await signIn(page, team.url, await team.token("ada", "upload"));
  await expect(page.getByText("No captures yet")).toBeVisible();
  await expect(link(page, "Settings")).toHaveCount(0);
  await page.getByLabel("Upload").setInputFiles(demo.file);
  await dialog(page).getByLabel("Branch").fill("main");
  await dialog(page).getByLabel("Commit").fill(commit(1));
  await button(dialog(page), "Upload").click();
  await link(dialog(page), "Open").click();
  await expect(page.getByRole("banner")).toContainText("game · main · c0ffee1a");
  await selectWater(page);
  const shared = await share(page);

  const outsider = await otherBrowser();
  await outsider.page.goto(shared);
  await settled(outsider.page);
  expect(await selection(outsider.page).innerText()).toBe(await selection(page).innerText());
  expect(await views(outsider.page)).toEqual(await views(page));
  await expect(code(outsider.page)).toContainText("water.frag");
  await expect(outsider.page.getByRole("button", { name: /Share|Comments|Files/ })).toHaveCount(0);
  await outsider.page.goto(page.url());
  await expect(button(outsider.page, "Sign in")).toBeVisible();

  await button(page, "Revoke").click();
  await button(page, "Revoke for good?").click();
  await expect(page.getByLabel("Share link")).toHaveCount(0);
  await outsider.page.goto(shared);
  await expect(outsider.page.getByRole("status")).toContainText("expired or been revoked");
  expectRefusals(outsider.errors, "404");
});

test(
  "from the dashboard to the step, the pass, the shader and its code",
  WALL_CLOCK,
  async ({ page, team, otherBrowser, history }) => {
    await page.clock.install();
    await team.api("PUT", "projects/game", { threshold_percent: 7 });
    const links = history.slice(0, GOOD_COMMITS).map(team.upload);
    await signIn(page, `${team.url}dashboard?project=game`, await team.token("ada", "upload"));
    const points = page.getByRole("figure", { name: "Median per frame" }).getByRole("link");
    await expect(points).toHaveCount(GOOD_COMMITS);
    for (let number = GOOD_COMMITS; number < history.length; number++) team.upload(history[number], number);
    await page.clock.fastForward(21_000);
    await expect(points).toHaveCount(history.length);
    await expect(page.getByRole("figure", { name: "Top shaders" })).toContainText("water.frag");
    await button(page, "Transparent").click();
    await expect(page.getByRole("figure", { name: /in Transparent/ })).toContainText("Render pass 1");
    await points.first().click();
    await expect(page).toHaveURL((url) => url.href.startsWith(links[0]));
    await page.goBack();

    const step = page.getByRole("region", { name: "Steps" }).getByRole("listitem").filter({ hasText: WATER });
    await expect(step).toContainText(`First bad commit${commit(GOOD_COMMITS).slice(0, 8)}`);
    await button(step, "Acknowledge").click();
    await expect(step).toContainText("Acknowledged by ada");
    const percent = await step.locator("strong").innerText();
    await link(step, "Compare").click();
    await expect(page.getByLabel("Threshold")).toHaveValue("7");
    await expect(page.getByText(percent).first()).toBeVisible();
    await expect(page.getByRole("heading", { level: 1 })).toContainText(/^build-5\.ergs.+ → build-6\.ergs./);
    await expect(page.getByRole("region", { name: "Verdict" })).toContainText(`Pass to blame${WATER}`);
    await expect(rows(page, "Passes").and(page.locator("[aria-current]"))).toContainText(/^Water.*regression/);
    await expect(rows(page, "Passes").and(page.locator("[aria-current]"))).toBeInViewport();
    await expect(rows(page, "Shaders")).toHaveCount(2);
    await button(rows(page, "Shaders"), "water.frag").click();
    await expect(code(page)).toContainText("water.frag");
    await expect(code(page).locator(".code-line.added").first()).toBeVisible();
    await page.getByRole("tab", { name: "Base" }).click();
    await expect(code(page)).toContainText("float hash(");
    await page.getByRole("tab", { name: "Ergs" }).click();
    await expect(rows(page, "Ergs")).toHaveText([/Draw/]);

    const outsider = await otherBrowser();
    await outsider.page.goto(await share(page));
    await expect(rows(outsider.page, "Ergs")).toHaveText([/Draw/]);
    await link(outsider.page, "Open in the capture").click();
    await expect(selection(outsider.page)).toContainText("water.frag");
  },
);

test("local captures compare, on timelines that move together", WALL_CLOCK, async ({ page, serve, history }) => {
  const base = history[0];
  const slow = history.at(-1);
  const server = await serve(["view", base, slow, ...HEADLESS]);
  await page.goto(server.url);
  await link(page, basename(slow)).click();
  await link(page, "Compare").click();
  await page.getByLabel(`${basename(base)} as base`).check();
  await link(page, "Compare").click();
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("Regression");
  await expect(timeline(page)).toHaveCount(2);

  const before = await views(page);
  await timeline(page).last().hover();
  for (const key of ["w", "w", "w"]) await page.keyboard.press(key);
  const drag = { sourcePosition: { x: 400, y: 60 }, targetPosition: { x: 350, y: 60 } };
  await timeline(page).last().dragTo(timeline(page).last(), drag);
  await expect(page).toHaveURL(/from=[1-9]/);
  const after = await views(page);
  const [baseMove, newMove] = after.map(([from, to], side) => [from - before[side][0], to - from]);
  expect(newMove).toEqual(baseMove);
  expect(newMove[1]).toBeLessThan(0.6 * (before[1][1] - before[1][0]));

  await button(rows(page, "Passes"), "Shadows").click();
  await expect(rows(page, "Shaders").filter({ hasText: "water.frag" })).toHaveCount(0);
  await page.reload();
  await expect.poll(() => views(page)).toEqual(after);
  await page.goBack();
  await expect(rows(page, "Shaders").first()).toContainText("water.frag");
  await button(page, "Swap sides").click();
  await expect(rows(page, "Shaders").filter({ hasText: "water.frag" })).toContainText("improvement");
});

test("a comment restores its view for a reader, who finds the attached file", async ({
  page,
  team,
  otherBrowser,
  demo,
}) => {
  const url = team.upload(demo.file);
  await signIn(page, url, await team.token("ada", "upload"));
  await selectWater(page);
  const view = await views(page);
  await button(page, "Comments").click();
  await page.getByRole("textbox", { name: "Comment" }).pressSequentially(`was fast ${MARKUP}`);
  await button(page, "Comment on this view").click();
  await expect(dialog(page).getByRole("listitem")).toContainText(`was fast ${MARKUP}`);
  await button(dialog(page), "Close").click();
  await button(page, "Files").click();
  await page
    .getByLabel("Attach files")
    .setInputFiles({ name: "crash.dmp", mimeType: "text/plain", buffer: Buffer.from("core") });
  await expect(link(page, "crash.dmp")).toBeVisible();

  const { page: reader } = await otherBrowser();
  await signIn(reader, url, await team.token("bo", "read"));
  await settled(reader);
  await reader.getByRole("button", { name: "Comments" }).click();
  await expect(dialog(reader).getByRole("button")).toHaveText(["Close", "Show its view"]);
  await button(reader, "Show its view").click();
  await expect(selection(reader)).toContainText("water.frag");
  expect(await views(reader)).toEqual(view);
  await expect(button(reader, "Share")).toHaveCount(0);
  await reader.getByRole("button", { name: "Files" }).click();
  const [download] = await Promise.all([reader.waitForEvent("download"), link(reader, "crash.dmp").click()]);
  expect(readFileSync(await download.path(), "utf8")).toBe("core");

  await button(dialog(page), "Close").click();
  await page.getByRole("button", { name: "Comments" }).click();
  await button(page, "Delete").click();
  await button(page, "Delete for good?").click();
  await expect(dialog(page)).toContainText("No comments yet");
});

test("the library pages, searches, renames, pins and deletes", async ({ page, team, demo, passTimed }) => {
  [demo.file, passTimed.file].forEach(team.upload);
  await signIn(page, team.url, team.admin);
  const captures = rows(page, "Captures");
  await expect(captures).toHaveCount(2);
  await page.goto(`${team.url}?offset=1`);
  await expect(page.getByText("2 to 2 of 2")).toBeVisible();
  await expect(button(page, "Older")).toBeDisabled();
  await button(page, "Newer").click();
  await expect(captures).toHaveCount(2);
  await page.getByRole("searchbox").fill("c0ffee1");
  await expect(captures).toContainText([basename(passTimed.file)]);
  await expect(page).toHaveURL(/q=c0ffee1/);
  await page.reload();
  await button(captures, "Pin").click();
  await expect(captures).toContainText("pinned");
  await button(captures, "Rename").click();
  await dialog(page).getByLabel("Name", { exact: true }).fill(MARKUP);
  await page.keyboard.press("Enter");
  await expect(link(captures, MARKUP)).toBeVisible();
  const [download] = await Promise.all([page.waitForEvent("download"), link(captures, "Download").click()]);
  expect(
    readFileSync(await download.path())
      .subarray(0, 2)
      .toString(),
  ).toBe("PK");

  await button(captures, "Delete").click();
  await button(dialog(page), "Delete").click();
  await expect(page.getByText("No capture has all of these words")).toBeVisible();
  await page.getByRole("searchbox").clear();
  await expect(captures).toHaveText([new RegExp(basename(demo.file))]);
});

test("a dropped file whose upload breaks off goes on where it stopped", async ({ page, team, demo, errors }) => {
  const bytes = readFileSync(demo.file);
  const half = Math.ceil(bytes.length / 2);
  const offsets = [];
  // The server's chunks are larger than this capture, so its replies are made to ask for smaller ones.
  await page.route(/api\/v1\/uploads($|\/[^/]+\?)/, async (route) => {
    const offset = new URL(route.request().url()).searchParams.get("offset");
    if (offset) return offsets.push(Number(offset)) === 2 ? route.abort() : route.continue();
    const response = await route.fetch();
    return route.fulfill({ response, json: { ...(await response.json()), chunk_bytes: half } });
  });
  await signIn(page, team.url, team.admin);
  const dataTransfer = await page.evaluateHandle((base64) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))], "dropped.ergs"));
    return transfer;
  }, bytes.toString("base64"));
  await page.getByRole("main").dispatchEvent("drop", { dataTransfer });
  await dialog(page).getByLabel("Project").fill("game");
  await button(dialog(page), "Upload").click();
  await expect(dialog(page).getByRole("alert")).toContainText("does not answer");
  await expect(dialog(page).getByRole("progressbar")).toHaveJSProperty("value", half);
  await button(page, "Resume").click();
  await expect(dialog(page)).toContainText("Uploaded");
  expect(offsets).toEqual([0, half, half]);
  await expect(rows(page, "Captures")).toContainText("dropped.ergs");
  expectRefusals(errors, "ERR_FAILED");
});

test("an admin sets a project's rules, and gives and takes a token", async ({ page, team, otherBrowser }) => {
  await signIn(page, `${team.url}settings`, team.admin);
  await button(page, "New project").click();
  await dialog(page).getByLabel("Name").fill("game");
  await button(page, "Create").click();
  await page.getByLabel("Days to keep").fill("soon");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText('"soon" is not a number of days');
  await page.getByLabel("Days to keep").fill("30");
  await page.getByLabel("Quota in GB").fill("1.5");
  await button(page, "Save").click();
  await expect(page.getByRole("status")).toHaveText("Saved.");
  expect((await team.api("GET", "projects"))[0].settings).toMatchObject({ keep_days: 30, quota_bytes: 1.5e9 });

  await button(page, "New token").click();
  await dialog(page).getByLabel("Name").fill("bo");
  await page.getByLabel("Role in game").selectOption("read");
  await button(page, "Create").click();
  const secret = await page.getByLabel("Secret").inputValue();
  await button(dialog(page), "Close").click();
  const bo = await otherBrowser();
  await signIn(bo.page, team.url, secret);
  await expect(bo.page.getByRole("navigation").getByRole("link")).toHaveText(["Library", "Dashboard"]);
  await expect(bo.page.getByLabel("Upload")).toHaveCount(0);
  await button(bo.page, "Sign out").click();
  await expect(button(bo.page, "Sign in")).toBeVisible();

  const row = rows(page, "Tokens").filter({ hasText: "game: read" });
  await button(row, "Revoke").click();
  await button(row, "Revoke for good?").click();
  await expect(row).toHaveCount(0);
  await bo.page.getByLabel("Token").fill(secret);
  await button(bo.page, "Sign in").click();
  await expect(bo.page.getByRole("alert")).toContainText(/token/i);
  expectRefusals(bo.errors, "401");
});

test("the local viewer shares through the team's server, without shader code", async ({
  page,
  serve,
  team,
  otherBrowser,
  demo,
}) => {
  await page.goto(demo.url);
  await button(page, "Share").click();
  await expect(dialog(page)).toContainText("ERGSCOPE_SERVER");

  const env = { ERGSCOPE_SERVER: team.url, ERGSCOPE_TOKEN: team.admin };
  const local = await serve(["view", demo.file, ...HEADLESS], env);
  await page.goto(local.url);
  await selectWater(page);
  await button(page, "Share").click();
  await page.getByLabel("Leave out all shader code").check();
  await button(page, "Upload and create link").click();
  const shared = await page.getByLabel("Share link").inputValue();
  expect(shared.startsWith(`${team.url}s/`)).toBe(true);

  const { page: outsider } = await otherBrowser();
  await outsider.goto(shared);
  await settled(outsider);
  expect(await selection(outsider).innerText()).toBe(await selection(page).innerText());
  await expect(code(page)).toContainText("float hash(");
  await expect(code(outsider)).toContainText("water.frag");
  await expect(code(outsider).locator(".code-line")).toHaveCount(0);
});

test("a bad file in an upload holds up no other", async ({ page, team, demo, errors }) => {
  await team.api("PUT", "projects/game", {});
  await signIn(page, team.url, await team.token("ada", "upload"));
  const file = (name, buffer) => ({ name, mimeType: "application/octet-stream", buffer });
  await page
    .getByLabel("Upload")
    .setInputFiles([file("bad.ergs", Buffer.from("text")), file("good.ergs", readFileSync(demo.file))]);
  await dialog(page).getByLabel("Project").fill("game");
  await button(dialog(page), "Upload").click();
  await expect(dialog(page).getByRole("listitem").last()).toContainText("good.ergsUploaded");
  await expect(dialog(page)).toContainText(/bad\.ergs: .*not an Ergscope capture/i);
  expect(errors.splice(0)).toEqual([expect.stringMatching(/status of 4\d\d/)]);
});

test("the server imports another tool's file", async ({ page, team }) => {
  await team.api("PUT", "projects/game", {});
  await signIn(page, team.url, await team.token("ada", "upload"));
  const buffer = Buffer.from(
    "Application,ProcessID,SwapChainAddress,MsBetweenPresents\ngame.exe,4,0x1,16.5\ngame.exe,4,0x1,17.5\n",
  );
  await page.getByLabel("Upload").setInputFiles([{ name: "presents.csv", mimeType: "text/csv", buffer }]);
  await dialog(page).getByLabel("Project").fill("game");
  await button(dialog(page), "Upload").click();
  await dialog(page).getByRole("link", { name: "Open" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("presents.csv");
  await expect(page.getByRole("region", { name: "Frames" })).toBeVisible();
});

test(
  "a stale Settings page saves only what was edited, and asks before retention deletes",
  WALL_CLOCK,
  async ({ page, team, history }) => {
    const settings = async () => (await team.api("GET", "projects"))[0].settings;
    await team.api("PUT", "projects/game", { keep_captures: 1 });
    await signIn(page, `${team.url}settings`, team.admin);
    await expect(page.getByLabel("Captures per series")).toHaveValue("1");
    const webhook = `${team.url}healthz`;
    await team.api("PUT", "projects/game", { webhook });
    history.slice(0, 3).forEach(team.upload);

    await page.getByLabel("Threshold in %").fill("8");
    await button(page, "Save").click();
    await expect(page.getByRole("status")).toHaveText("Saved.");
    expect(await settings()).toMatchObject({ keep_captures: null, webhook, threshold_percent: 8 });
    await expect(page.getByLabel("Webhook")).toHaveValue(webhook);

    await page.getByLabel("Captures per series").fill("1");
    await button(page, "Save").dblclick();
    await expect(dialog(page)).toContainText("Delete 2 captures?");
    await button(dialog(page), "Close").click();
    expect((await settings()).keep_captures).toBe(null);
    await button(page, "Save").click();
    await button(dialog(page), "Save and delete").click();
    await expect.poll(async () => (await team.api("GET", "library")).total).toBe(1);
  },
);

test("a double click revokes nothing, and Settings lists the links that a token takes with it", async ({
  page,
  team,
  demo,
  errors,
}) => {
  const capture = team.upload(demo.file).split("/").at(-1);
  await team.api("POST", "shares", { captures: [capture] }, await team.token("ada", "upload"));
  await signIn(page, `${team.url}settings`, team.admin);
  const ada = rows(page, "Tokens").filter({ hasText: "game: upload" });
  const links = page.getByRole("list", { name: "Live links" }).getByRole("listitem");
  await button(ada, "Revoke").dblclick();
  await expect(button(ada, "Revoke for good?")).toBeVisible();
  expect(await team.api("GET", "tokens")).toHaveLength(2);
  await expect(links).toContainText(`${basename(demo.file)}ada`);
  await button(ada, "Revoke for good?").click();
  await expect(links).toHaveCount(0);

  await button(page, "Revoke").click();
  await button(page, "Revoke for good?").click();
  await expect(page.getByRole("alert")).toContainText("the last admin");
  expectRefusals(errors, "409");
});

test("labels are corrected, and a dashboard on a branch without captures leads on", async ({ page, team, demo }) => {
  team.upload(demo.file);
  await team.api("PUT", "projects/game", { branch: "trunk" });
  await signIn(page, `${team.url}dashboard`, team.admin);
  await expect(page.getByLabel("Branch")).toHaveValue("trunk");
  await button(page, "Show main").click();
  await expect(page.getByRole("heading", { name: "harbour" })).toBeVisible();

  await link(page, "Library").click();
  await button(page, "Labels").click();
  await dialog(page).getByLabel("Branch").fill("trunk");
  await dialog(page).getByLabel("Date").fill("2024-05-06T07:08:09");
  await button(page, "Save").click();
  await expect(rows(page, "Captures")).toContainText("trunk");
  const committed = await page.evaluate(() => new Date(2024, 4, 6, 7, 8, 9) / 1000);
  expect((await team.api("GET", "library")).rows[0]).toMatchObject({ commit: commit(0), committed_unix_s: committed });
  await link(page, "Dashboard").click();
  await expect(page.getByRole("heading", { name: "harbour" })).toBeVisible();
});

test("an upload has a default project, and goes on after its dialog is closed", async ({ page, team, demo }) => {
  // The request that starts an upload is held back until the dialog is closed.
  const closeWhileHeld = async (begin) => {
    const held = new Promise((resolve) => page.route(/api\/v1\/uploads$/, resolve, { times: 1 }));
    await begin();
    const route = await held;
    await button(dialog(page), "Close").click();
    await expect(page.getByRole("button", { name: /Uploading 0%/ })).toBeVisible();
    await route.continue();
  };
  await signIn(page, team.url, team.admin);
  await page.getByLabel("Upload").setInputFiles(demo.file);
  await expect(dialog(page).getByLabel("Project")).toHaveValue("default");
  await closeWhileHeld(() => button(dialog(page), "Upload").click());
  await link(page, basename(demo.file)).click();

  await button(page, "Files").click();
  const dump = { name: "crash.dmp", mimeType: "text/plain", buffer: Buffer.from("core") };
  await closeWhileHeld(() => page.getByLabel("Attach files").setInputFiles(dump));
  await expect(page.getByRole("button", { name: "Files" })).toHaveText("Files1");
});

test("a comparison keeps its page at too high a threshold, and offers no Share across projects", async ({
  page,
  team,
  demo,
}) => {
  const [base, other] = ["game", "other"].map((project) => team.upload(demo.file, 0, { project }).split("/").at(-1));
  await signIn(page, `${team.url}compare?base=${base}&new=${other}`, team.admin);
  await expect(link(page, "other")).toBeVisible();
  await page.waitForLoadState("networkidle");
  await expect(button(page, "Share")).toHaveCount(0);
  await page.getByLabel("Threshold").fill("2000");
  await page.keyboard.press("Enter");
  expect(await page.getByLabel("Threshold").evaluate((input) => input.validity.rangeOverflow)).toBe(true);
  await expect(page.getByRole("region", { name: "Verdict" })).toBeVisible();
});

test("a user whom the proxy signs in is offered no Sign out", async ({ page, serve, folder }) => {
  const proxy = ["--trusted-header", "X-User", "--trusted-proxy", "127.0.0.1"];
  const server = await serve([
    "serve",
    "--data",
    mkdtempSync(join(folder, "data-")),
    "--listen",
    "127.0.0.1:0",
    ...proxy,
  ]);
  await page.setExtraHTTPHeaders({ "x-user": "ada" });
  await page.goto(server.url);
  await expect(page.getByRole("banner")).toContainText("ada");
  await expect(button(page, "Sign out")).toHaveCount(0);
});
