// Starts `ergscope view`, times its replies, and opens its links.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { createInterface } from "node:readline";
import { status, watchPeak } from "./browser.js";

const binary = (name) => path.join(process.env.BINARIES, name);

export function run(name, args, env = {}) {
  return execFileSync(binary(name), args.map(String), { encoding: "utf8", maxBuffer: 1 << 30, env: { ...process.env, ...env } });
}

/** Runs `work` against a server, and adds the server's peak of private memory to its result. */
export async function withServer(files, work, env = {}) {
  const args = ["view", "--port", "0", "--no-open", ...files];
  const child = spawn(binary("ergscope"), args, { env: { ...process.env, ...env } });
  const ended = once(child, "exit");
  const stderr = [];
  child.stderr.on("data", (text) => stderr.push(text));
  const stop = watchPeak(() => status(child.pid, "RssAnon") / 1024, 100);
  try {
    const failed = ended.then(() => assert.fail(`the server ended: ${stderr.join("")}`));
    failed.catch(() => {});
    const [link] = await Promise.race([once(createInterface(child.stdout), "line"), failed]);
    const result = await work(link);
    return { ...result, serverMib: stop() };
  } finally {
    stop();
    child.kill("SIGINT");
    await ended;
  }
}

/** Fetches a route. Returns the reply, and the milliseconds until all of it had come. */
export async function timedGet(link, route) {
  const start = performance.now();
  const reply = await fetch(new URL(route, link));
  const bytes = Buffer.from(await reply.arrayBuffer());
  const ms = performance.now() - start;
  assert.equal(reply.status, 200, `${route}: ${bytes.subarray(0, 200)}`);
  return { ms, json: () => JSON.parse(bytes) };
}

export async function overviews(link) {
  return (await timedGet(link, "/api/v1/captures")).json();
}

/** Times a link from the navigation to the first complete timeline. The bytes are those of all panels. */
export async function openLink(page, link) {
  await page.goto(link, { waitUntil: "commit" });
  const drawn = await page.evaluate(() =>
    new Promise((resolve) => {
      const seen = (list) => {
        const [mark] = list.getEntriesByName("timeline-drawn");
        // The mark is set when the canvas has been painted. The frame after it is the one on the screen.
        if (mark) requestAnimationFrame(() => resolve({ ms: performance.now(), at: Date.now() }));
      };
      new PerformanceObserver(seen).observe({ type: "mark", buffered: true });
    }),
  );
  await page.waitForLoadState("networkidle");
  const sizes = await page.evaluate(() => performance.getEntries().map((entry) => entry.transferSize ?? 0));
  return { ...drawn, bytes: sizes.reduce((a, b) => a + b) };
}

/** Zooms from the whole capture down to single ergs and back, and pans on the way, with a step in every frame. */
export function panAndZoom(page) {
  return page.evaluate(async () => {
    const canvas = document.querySelector("canvas[aria-label=Timeline]");
    const { left, top, width } = canvas.getBoundingClientRect();
    const span = () => canvas.dataset.view.split("..").reduce((start, end) => end - start);
    const frames = [];
    const step = (wheel) =>
      new Promise((resolve) => {
        requestAnimationFrame(() => {
          const start = performance.now();
          const channel = new MessageChannel();
          const at = { clientX: left + width * 0.6, clientY: top + 60, bubbles: true, cancelable: true };
          canvas.dispatchEvent(new WheelEvent("wheel", { ...at, ...wheel }));
          // This message is handled when the browser has rendered the frame.
          channel.port1.onmessage = () => resolve(frames.push({ start, ms: performance.now() - start }));
          channel.port2.postMessage(null);
        });
      });
    const whole = span();
    for (const [deltaY, goesOn] of [[-20, () => span() > 100_000], [20, () => span() < whole * 0.99]]) {
      for (let round = 0; round < 100 && goesOn(); round++) {
        for (let zooms = 0; zooms < 20; zooms++) await step({ deltaY, ctrlKey: true });
        for (let pans = 0; pans < 10; pans++) await step({ deltaX: round % 2 ? 25 : -25 });
      }
    }
    return { workMs: frames.map((frame) => frame.ms), gapsMs: frames.slice(1).map((frame, at) => frame.start - frames[at].start) };
  });
}
