// Records real programs, serves them, and fails any test whose page logs an error.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { machine, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { test as base, expect } from "@playwright/test";

const root = resolve(fileURLToPath(import.meta.url), "../..");
const binaries = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug");
export const binary = join(binaries, "ergscope");
export const workloads = join(binaries, "ergscope-workloads");

/** Writes a generated capture. The flags are those of `generate-capture`. */
export function generate(file, flags) {
  execFileSync(join(binaries, "generate-capture"), [file, ...flags.split(" ")]);
}

export function ergscope(args, options = {}) {
  return execFileSync(binary, args, { stdio: "pipe", encoding: "utf8", maxBuffer: 1 << 28, ...options });
}

/** Starts a server. Its first line is its URL. */
export async function start(args, env = {}) {
  const child = spawn(binary, args, { stdio: ["ignore", "pipe", "ignore"], env: { ...process.env, ...env } });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const stop = () => child.kill() && once(child, "exit");
  return { url: (await lines.next()).value, lines, stop };
}

/** `make` writes the capture to the path that it is given. */
function served(name, make) {
  const fixture = async ({ folder }, use) => {
    const file = join(folder, `${name}.ergs`);
    make(file);
    const server = await start(["view", file, "--port", "0", "--no-open"]);
    const report = (args) => JSON.parse(ergscope(["report", file, "--format", "json", "--table", ...args.split(" ")]));
    await use({ file, url: server.url, report });
    await server.stop();
  };
  return [fixture, { scope: "worker" }];
}

const recorded = (timing, workload) =>
  served(`${workload.split(" ").slice(0, 2).join("")}-${timing}`, (file) =>
    ergscope(["record", "-o", file, "--timing", timing, "--", workloads, ...workload.split(" ")]),
  );

/** Copies a capture from a real GPU to `file`. */
export function copyFromH200(name, file) {
  copyFileSync(join(root, `tests/fixtures/h200/${name}.ergs`), file);
}

const fromH200 = (name) => served(name, (file) => copyFromH200(name, file));

export function watchErrors(page) {
  const errors = [];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => errors.push(`a script opened a dialog: ${dialog.message()}`));
  return errors;
}

export const test = base.extend({
  folder: [
    async ({ browserName }, use) => {
      const folder = mkdtempSync(join(tmpdir(), `ergscope-${browserName}-`));
      await use(folder);
      rmSync(folder, { recursive: true });
    },
    { scope: "worker" },
  ],
  demo: recorded("isolated", "demo --frames 8 --size 256"),
  passTimed: recorded("pass", "demo --frames 3 --size 128"),
  labels: recorded("isolated", "case labels"),
  many: recorded("erg", "case many"),
  bands: served("bands", (file) => ergscope(["record", "-o", file, "--snapshots", "--", workloads, "case", "bands", "--size", "72"])),
  girders: served("girders", (file) => {
    const newer = join(root, "target/lavapipe");
    const env = { ...process.env, LD_LIBRARY_PATH: join(newer, "lib"), VK_ICD_FILENAMES: join(newer, `share/vulkan/icd.d/lvp_icd.${machine()}.json`) };
    base.skip(!process.env.CI && !existsSync(newer), "no lavapipe with ray tracing; run scripts/setup --test");
    ergscope(["record", "-o", file, "--structures", "--", workloads, "case", "girders", "--careless", "--size", "32"], { env });
  }),
  crashed: served("crashed", (file) => {
    const layer = { LD_LIBRARY_PATH: binaries, VK_LAYER_PATH: join(root, "tests/layer"), VK_INSTANCE_LAYERS: "VK_LAYER_ERGSCOPE_test" };
    const env = { ...process.env, ...layer, TEST_LAYER_LOSE_AT: "184", TEST_LAYER_FAULT_IN: "2" };
    const run = () => ergscope(["record", "-o", file, "--on-crash", "--", workloads, "case", "fault", "--frames", "30"], { env });
    expect(run).toThrow("The device was lost");
  }),
  workedCase: served("worked-case", (file) => execFileSync(join(binaries, "examples/worked-case"), [file])),
  vulkanCounters: fromH200("vulkan-counters"),
  cudaStalls: fromH200("cuda-stalls"),
  pytorchStep: fromH200("pytorch-step"),
  errors: [
    async ({ page }, use) => {
      const errors = watchErrors(page);
      await use(errors);
      expect(errors).toEqual([]);
    },
    { auto: true },
  ],
});

/** Waits until every panel shows the answer to the current view. */
export async function settled(page) {
  await expect(page.getByRole("region", { name: "Selection" })).toBeVisible();
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  await expect(page.locator('[aria-busy="true"]')).toHaveCount(0);
}
