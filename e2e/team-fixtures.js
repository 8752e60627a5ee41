// A team server for each test, its users' browsers, and a recorded history in which one shader gets slower.

import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test as base } from "./fixtures.js";
import { ergscope, record, start } from "./harness.js";
import { button, watchErrors } from "./page.js";

export const GOOD_COMMITS = 6;
export const commit = (number) => `c0ffee${number}`.padEnd(40, "a");

export async function signIn(page, url, token) {
  await page.goto(url);
  await page.getByLabel("Token").fill(token);
  await button(page, "Sign in").click();
  await expect(page.getByLabel("Token", { exact: true })).toHaveCount(0);
}

/** Chromium logs each refused request. Takes those with this status out of `errors`, and expects some. */
export function expectRefusals(errors, status) {
  const expected = (error) => error.startsWith("Failed to load resource") && error.includes(status);
  const all = errors.splice(0);
  errors.push(...all.filter((error) => !expected(error)));
  expect(all.some(expected)).toBe(true);
}

export const test = base.extend({
  /** The captures of successive commits. After the good ones, the water shader is slower. */
  history: [
    async ({ folder }, use) => {
      const files = Array.from({ length: GOOD_COMMITS + 3 }, (_, number) => {
        const file = join(folder, `build-${number}.ergs`);
        // A software renderer on a busy machine varies severalfold between runs. The step must dwarf that.
        const slower = number < GOOD_COMMITS ? "" : " --slow-water 100";
        record(file, "--timing auto", `demo --frames 20 --size 192${slower}`);
        return file;
      });
      await use(files);
    },
    { scope: "worker", timeout: 300_000 },
  ],

  team: async ({ folder, browser }, use) => {
    const server = await start(["serve", "--data", mkdtempSync(join(folder, "data-")), "--listen", "127.0.0.1:0"]);
    const url = server.url.replace(/\/?$/, "/");
    const admin = (await server.lines.next()).value.replace("Admin token: ", "");
    const api = async (method, route, body, secret = admin) => {
      const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json", "x-ergscope": "1" };
      const reply = await fetch(`${url}api/v1/${route}`, { method, headers, body: JSON.stringify(body) });
      expect(reply.status, `${method} ${route}`).toBeLessThan(300);
      return reply.json();
    };
    const token = async (name, role) => (await api("POST", "tokens", { name, grants: { game: role } })).secret;
    const upload = (file, number = 0, { project = "game" } = {}) => {
      const labels = ["--project", project, "--scenario", "harbour", "--branch", "main", "--commit", commit(number)];
      const options = { cwd: folder, env: { ...process.env, ERGSCOPE_TOKEN: admin } };
      return ergscope(["upload", file, "--server", url, ...labels], options).trim();
    };
    await use({ url, admin, api, token, upload });
    // A page that outlived its server would log its failed requests.
    const pages = browser.contexts().flatMap((context) => context.pages());
    await Promise.all(pages.map((page) => page.goto("about:blank")));
    await server.stop();
  },

  /** Opens a browser that shares nothing with the test's own. Its errors fail the test too. */
  otherBrowser: async ({ browser }, use) => {
    const opened = [];
    await use(async () => {
      const page = await (await browser.newContext()).newPage();
      opened.push({ page, errors: watchErrors(page) });
      return opened.at(-1);
    });
    for (const { page } of opened) await page.context().close();
    expect(opened.flatMap(({ errors }) => errors)).toEqual([]);
  },
});
