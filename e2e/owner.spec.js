// The owner's way into the local viewer where the system cannot tell who made a connection.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import { test } from "./fixtures.js";
import { binary, HEADLESS, workloads } from "./harness.js";
import { open } from "./page.js";

/** In a user namespace that maps nobody, all users look alike. `use` gets the URL that the server printed. */
async function signedIn(page, folder, args, use) {
  const child = spawn("unshare", ["--user", binary, ...args], {
    env: { ...process.env, TMPDIR: folder },
    detached: true,
  });
  try {
    const [url] = await once(createInterface(child.stdout), "line");
    const messages = createInterface(child.stderr)[Symbol.asyncIterator]();
    expect((await page.goto(url)).status()).toBe(403);
    await expect(page.locator("body")).toContainText("open the sign-in link");
    let linkFile;
    for await (const message of messages) {
      linkFile = message.match(/with the link in (.*)/)?.[1];
      if (linkFile) break;
    }
    await page.goto(readFileSync(linkFile, "utf8").trim());
    expect(page.url()).not.toContain("@");
    await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
    await use(url);
    await page.goto("about:blank");
  } finally {
    process.kill(-child.pid, "SIGKILL");
  }
}

const withoutRefusals = (errors) => errors.splice(0).filter((error) => !error.includes("status of 403"));

test("after the sign-in link, the printed URL and saved links open", async ({ page, folder, pytorchStep, errors }) => {
  await signedIn(page, folder, ["view", pytorchStep.file, ...HEADLESS], async (url) => {
    await open(page, `${url}?v=1&scope=all`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("pytorch-step.ergs");
  });
  expect(withoutRefusals(errors)).toEqual([]);
});

test("the live page sends both the password and its token", async ({ page, folder, errors }) => {
  const program = [workloads, "bound", "cpu", "--frames", "0"];
  const args = ["record", "-o", join(folder, "owner.ergs"), "--live", ...HEADLESS, "--", ...program];
  await signedIn(page, folder, args, async (url) => {
    // The list of captures has no token yet, and its own request is refused.
    await page.goto("about:blank");
    const status = page.waitForResponse(/api\/viewer\/live\?/);
    await page.goto(url);
    expect((await status).status()).toBe(200);
  });
  expect(withoutRefusals(errors)).toEqual([]);
});
