// The links that each release wrote still lead to what they showed.

import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "@playwright/test";
import { start, test } from "./fixtures.js";
import { signIn } from "./team-fixtures.js";

const fixtures = fileURLToPath(new URL("../tests/fixtures", import.meta.url));

async function follow(page, base, link, words) {
  await page.goto(new URL(link, base).href);
  await expect(page.locator("body"), link).toContainText(words);
  await expect(page.locator("body"), link).not.toContainText("could not be followed");
}

for (const release of readdirSync(fixtures).filter((name) => name.startsWith("release-"))) {
  const known = JSON.parse(readFileSync(join(fixtures, release, "known.json")));

  test(`the links of ${release}`, async ({ page, folder }) => {
    const own = join(folder, release);
    cpSync(join(fixtures, release), own, { recursive: true });
    execFileSync("tar", ["--no-same-owner", "-xf", "folders.tar.gz"], { cwd: own });
    const files = [...new Set(known.links.map(([name]) => join(own, `${name}.ergs`)))];
    const viewer = await start(["view", ...files, "--port", "0", "--no-open"]);
    const team = await start(["serve", "--data", join(own, "server"), "--listen", "127.0.0.1:0"]);
    try {
      for (const [, link, words] of known.links) await follow(page, viewer.url, link, words);
      // Chromium fetches a page's icon late, and the next server's policy would forbid it.
      await page.goto("about:blank");
      await follow(page, team.url, ...known.server.shared);
      await signIn(page, team.url, known.server.token);
      for (const [link, words] of known.server.links) await follow(page, team.url, link, words);
      await page.goto("about:blank");
    } finally {
      await Promise.all([viewer.stop(), team.stop()]);
    }
  });
}
