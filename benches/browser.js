// A fresh Chromium, and the memory of processes. Both viewers are measured through this.
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { chromium } = createRequire(new URL("../e2e/", import.meta.url))("playwright-core");
/** A browser is busy with itself for a while after it starts. */
const SETTLE_MS = 1500;

function findChromium() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const paths = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => path.join(folder, name)));
  return process.env.CHROMIUM ?? paths.find((file) => fs.existsSync(file));
}

/** A field of /proc/PID/status, as a number. Memory is in KiB. */
export function status(pid, field) {
  try {
    return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/** Keeps the largest reading until it is stopped. */
export function watchPeak(read, intervalMs) {
  let peak = read();
  const timer = setInterval(() => {
    peak = Math.max(peak, read());
  }, intervalMs);
  return () => {
    clearInterval(timer);
    return Math.max(peak, read());
  };
}

/** The summed RSS of the browser's processes, in MiB. A shared page counts once for each. */
function browserMib(profile) {
  const pids = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  const isOfBrowser = (pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(profile);
    } catch {
      return false;
    }
  };
  const parents = new Map(pids.map((pid) => [pid, String(status(pid, "PPid"))]));
  const treeKib = (pid) => pids.filter((child) => parents.get(child) === pid).reduce((kib, child) => kib + treeKib(child), status(pid, "VmRSS"));
  const root = pids.find((pid) => parents.get(pid) === String(process.pid) && isOfBrowser(pid));
  return root ? treeKib(root) / 1024 : 0;
}

/** Runs `work` on a blank page, and adds to its result the browser's peak memory above that of the blank page. */
export async function inFreshBrowser(work) {
  const profile = fs.mkdtempSync(path.join(os.tmpdir(), "ergscope-bench-"));
  const browser = await chromium.launchPersistentContext(profile, {
    executablePath: findChromium(),
    viewport: { width: 1600, height: 1000 },
    serviceWorkers: "block",
    args: [
      "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
      "--disable-component-update", "--disable-sync", "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  let stop;
  try {
    await sleep(SETTLE_MS);
    const blank = browserMib(profile);
    stop = watchPeak(() => browserMib(profile), 500);
    const result = await work(browser.pages()[0]);
    return { ...result, mib: stop() - blank };
  } finally {
    stop?.();
    await browser.close();
    fs.rmSync(profile, { recursive: true, force: true, maxRetries: 3 });
  }
}
