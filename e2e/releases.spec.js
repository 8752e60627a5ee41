// The links that each release wrote still lead to what they showed.

import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./fixtures.js";
import { HEADLESS, storedFiles } from "./harness.js";
import { signIn } from "./team-fixtures.js";

async function follow(page, base, link, words) {
  await page.goto(new URL(link, base).href);
  await expect(page.locator("body"), link).toContainText(words);
  await expect(page.locator("body"), link).not.toContainText("could not be followed");
}

for (const release of readdirSync(storedFiles).filter((name) => name.startsWith("release-"))) {
  const answers = JSON.parse(readFileSync(join(storedFiles, release, "known.json")));

  test(`the links of ${release}`, async ({ page, serve, folder }) => {
    const copy = join(folder, release);
    cpSync(join(storedFiles, release), copy, { recursive: true });
    execFileSync("tar", ["--no-same-owner", "-xf", "folders.tar.gz"], { cwd: copy });
    const files = [...new Set(answers.links.map(([name]) => join(copy, `${name}.ergs`)))];
    const viewer = await serve(["view", ...files, ...HEADLESS]);
    const team = await serve(["serve", "--data", join(copy, "server"), "--listen", "127.0.0.1:0"]);
    for (const [, link, words] of answers.links) await follow(page, viewer.url, link, words);
    // Chromium fetches a page's icon late, and the next server's policy would forbid it.
    await page.goto("about:blank");
    await follow(page, team.url, ...answers.server.shared);
    await signIn(page, team.url, answers.server.token);
    for (const [link, words] of answers.server.links) await follow(page, team.url, link, words);
  });
}
