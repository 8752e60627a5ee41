// Other tools' files, dropped on the local viewer.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test as base } from "./fixtures.js";
import { HEADLESS, start } from "./harness.js";
import { open, settled } from "./page.js";

const test = base.extend({
  viewer: async ({ demo, folder }, use) => {
    const cache = join(folder, "cache");
    mkdirSync(cache, { recursive: true });
    const server = await start(["view", demo.file, ...HEADLESS], { XDG_CACHE_HOME: cache });
    await use(server.url);
    await server.stop();
  },
});

async function drop(page, files) {
  const dataTransfer = await page.evaluateHandle((all) => {
    const transfer = new DataTransfer();
    for (const [name, text] of Object.entries(all)) transfer.items.add(new File([text], name));
    return transfer;
  }, files);
  await page.dispatchEvent("body", "dragover", { dataTransfer });
  await expect(page.getByText("Drop to open")).toBeVisible();
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

const kernel = (name, ts, dur) => ({ ph: "X", cat: "kernel", name, pid: 0, tid: 7, ts, dur });

test("a dropped trace opens with its kernels as shaders", async ({ page, viewer }) => {
  await open(page, viewer);
  const traceEvents = [kernel("gemm", 0, 300), kernel("relu", 400, 100), kernel("gemm", 600, 600)];
  await drop(page, { "train #1.json": JSON.stringify({ schemaVersion: 1, traceEvents }) });
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("train #1.json");
  await settled(page);
  await expect(page.getByRole("region", { name: "Tables" }).getByRole("row", { name: /gemm/ })).toContainText("90.0");
  await expect(page.getByText("Layout reconstructed")).toHaveCount(0);
});

test("the parts of one export open as one, whose layout is reconstructed", async ({ page, viewer }) => {
  await open(page, viewer);
  await drop(page, {
    "D3DPERF_EVENTS.xls": "event_text\ttime_ms\nShadows\t2.5\n        Near\t1.5\n        Far\t1.0\n",
    "FRAME.xls": "GPU frame time\t4.5\n",
  });
  await expect(page.getByText("Layout reconstructed")).toBeVisible();
  await settled(page);
  await expect(page.getByRole("treeitem", { name: /Shadows/ })).toContainText(/2[.,]50/);
});

test("a file that cannot be read says why, and the page stays", async ({ page, viewer, errors }) => {
  await open(page, viewer);
  await drop(page, { "<b>.txt": "hello" });
  await expect(page.getByRole("alert")).toContainText("<b>.txt: this is not an Ergscope capture");
  await expect(page.getByRole("region", { name: "Selection" })).toBeVisible();
  expect(errors.splice(0)).toEqual([expect.stringMatching(/status of 422/)]);
});
