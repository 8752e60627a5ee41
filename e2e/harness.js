// What all browser tests share outside the page: running, recording, reporting and skipping.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import { machine } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { test } from "@playwright/test";

export const root = resolve(fileURLToPath(import.meta.url), "../..");
export const storedFiles = join(root, "tests/fixtures");
export const binaries = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "debug");
export const binary = join(binaries, "ergscope");
export const workloads = join(binaries, "ergscope-workloads");

/** The options of a test that compares with a clock, and so gets the machine to itself. */
export const WALL_CLOCK = { tag: "@wall-clock" };
/** These flags make a server take a free port, and open no browser of its own. */
export const HEADLESS = ["--port", "0", "--no-open"];
/** The JSON of a whole table can be far larger than what Node allows a child to print. */
const MAX_OUTPUT_BYTES = 1 << 28;

/** Without what it needs, a test skips by name on a user's machine, and fails in CI. */
export function need(what, isFound) {
  if (isFound) return;
  if (process.env.CI) throw new Error(`CI lacks ${what}`);
  const log = process.env.TEST_SKIP_LOG;
  if (log) appendFileSync(log, `SKIPPED ${test.info().title}: no ${what}\n`);
  test.skip(true, `no ${what}`);
}

/** Runs the command, which must succeed, and returns its standard output. */
export function ergscope(args, options = {}) {
  return execFileSync(binary, args, { stdio: "pipe", encoding: "utf8", maxBuffer: MAX_OUTPUT_BYTES, ...options });
}

/** Records `ergscope-workloads WORKLOAD` into `file`. */
export function record(file, flags, workload, variables = {}) {
  const args = ["record", "-o", file, ...flags.split(" "), "--", workloads, ...workload.split(" ")];
  ergscope(args, { env: { ...process.env, ...variables } });
}

/** The rows of a table, whose name may be followed by filters. */
export function report(file, table) {
  return JSON.parse(ergscope(["report", file, "--format", "json", "--table", ...table.split(" ")]));
}

/** Writes a generated capture. The flags are those of `generate-capture`. */
export function generate(file, flags) {
  execFileSync(join(binaries, "generate-capture"), [file, ...flags.split(" ")]);
}

/** Starts a server, and waits for its first line, which is its URL. `lines` gives the later ones. */
export async function start(args, variables = {}) {
  const child = spawn(binary, args, { stdio: ["ignore", "pipe", "ignore"], env: { ...process.env, ...variables } });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const stop = () => child.kill() && once(child, "exit");
  return { url: (await lines.next()).value, lines, stop };
}

/** A file or a folder among other tools' files, which are not the project's to keep. */
export function sample(path) {
  const folder = process.env.ERGSCOPE_SAMPLES;
  need("ERGSCOPE_SAMPLES", folder !== undefined && existsSync(resolve(root, folder)));
  return resolve(root, folder, path);
}

/** The variables that choose the lavapipe of Vulkan 1.4, which has ray tracing. */
export function newerLavapipe() {
  const folder = join(root, "target/lavapipe");
  need("Vulkan 1.4 lavapipe from scripts/setup", existsSync(folder));
  return {
    LD_LIBRARY_PATH: join(folder, "lib"),
    VK_ICD_FILENAMES: join(folder, `share/vulkan/icd.d/lvp_icd.${machine()}.json`),
  };
}
