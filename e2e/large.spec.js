// Generated captures of awkward sizes and shapes. How fast they open is for `scripts/bench` to say.

import { closeSync, openSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./fixtures.js";
import { ergscope, generate, HEADLESS, report } from "./harness.js";
import { open, settled, TIMELINE_GUTTER_PX, timeline } from "./page.js";

test("a large capture shows its index being built, and builds a damaged one again", async ({ page, serve, folder }) => {
  test.slow();
  const file = join(folder, "large.ergs");
  generate(file, "--ergs 1500000 --shaders 200 --counter-interval-ns 0");
  const server = await serve(["view", file, ...HEADLESS]);
  await page.goto(server.url);
  await expect(page.getByRole("status")).toContainText(/Building the index: \d+%/);
  await expect(timeline(page)).toBeVisible({ timeout: 120_000 });
  await page.goto("about:blank");
  await server.stop();

  const index = `${file}.index`;
  const shaderTable = () => ergscope(["report", file, "--table", "shaders", "--frames", "0..9"]);
  const before = shaderTable();
  const { ino, size } = statSync(index);
  // A smaller index would have a checksum, and so take another path.
  expect(size).toBeGreaterThan(64 << 20);
  expect([shaderTable(), statSync(index).ino]).toEqual([before, ino]);
  const handle = openSync(index, "r+");
  writeSync(handle, Buffer.alloc(size >> 1, 1), 0, size >> 1, 4096);
  closeSync(handle);
  expect(shaderTable()).toBe(before);
});

test("the last of 2,000 tracks can be scrolled to and clicked", async ({ page, serve, folder }) => {
  const file = join(folder, "tracks.ergs");
  generate(file, "--ergs 8000 --queues 2000 --frame-ergs 4000 --shaders 10 --counter-interval-ns 0");
  const { url } = await serve(["view", file, ...HEADLESS]);
  const [last] = report(file, "ergs --frames 1..2").slice(-1);
  expect(last.queue).toBe("Queue 1999");
  await open(page, `${url}?v=1&scope=f1&t=${last.start_ns + 200}..${last.start_ns + 400}`);
  await timeline(page).evaluate((canvas) => canvas.closest(".chart").scrollTo(0, 1e9));
  await settled(page);
  const { width, height } = await timeline(page).boundingBox();
  await timeline(page).click({ position: { x: width / 2, y: height - 25 } });
  await expect(page).toHaveURL(new RegExp(`sel=e${last.id}(&|$)`));
});

test("ten hours in, an erg's edge lies at its nanosecond", async ({ page, serve, folder }) => {
  const file = join(folder, "hours.ergs");
  generate(
    file,
    "--ergs 1000 --queues 1 --depth 1 --frame-ergs 1 --shaders 10 --idle-ns 36000000000 --counter-interval-ns 0",
  );
  const { url } = await serve(["view", file, ...HEADLESS]);
  const [last] = report(file, "ergs --ergs 999");
  expect(last.start_ns).toBeGreaterThan(10 * 3600e9);
  await open(page, `${url}?v=1&scope=all&t=${last.start_ns - 50}..${last.start_ns + 50}`);
  const { width } = await timeline(page).boundingBox();
  const gutter = TIMELINE_GUTTER_PX;
  const tooltip = page.getByRole("tooltip");
  const hover = (ns) =>
    timeline(page).hover({ position: { x: gutter + ((width - gutter) * (50 + ns)) / 100, y: 140 } });
  await hover(1);
  await expect(tooltip).toContainText("Erg 999");
  await hover(-1);
  await expect(tooltip).toHaveCount(0);
});

test("a counter's graph ends where its samples do", async ({ page, serve, folder }) => {
  const file = join(folder, "idle.ergs");
  generate(file, "--ergs 10 --queues 1 --shaders 10 --idle-ns 1100000000 --counter-interval-ns 1000000");
  const { url } = await serve(["view", file, ...HEADLESS]);
  await page.setViewportSize({ width: 1280, height: 1000 });
  await open(page, `${url}?v=1&scope=all&t=520000000..1120000000`);
  // This is how far the graph's last pixel lies from the time of the last sample.
  const offPx = (canvas, gutter) => {
    const { width, height } = canvas;
    const copy = new OffscreenCanvas(width, height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, width, height);
    const colour = Number.parseInt(getComputedStyle(canvas).getPropertyValue("--colour-0").trim().slice(1), 16);
    let last = 0;
    for (let at = 0; at < data.length; at += 4) {
      if (((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) === colour) last = Math.max(last, (at / 4) % width);
    }
    const [start, end] = canvas.dataset.view.split("..");
    return Math.abs(gutter + ((width - gutter) * (1.101e9 - start)) / (end - start) - last);
  };
  await expect.poll(() => timeline(page).evaluate(offPx, TIMELINE_GUTTER_PX)).toBeLessThan(4);
});

test("the viewer's files come compressed as asked, and may be kept for good", async ({ page, demo }) => {
  const html = await (await page.request.get(demo.url)).text();
  const url = new URL(`/${html.match(/assets\/\w+\/viewer_bg.wasm/)[0]}`, demo.url).href;
  const bodies = [];
  for (const [offer, encoding] of [
    ["gzip, br", "br"],
    ["gzip, br;q=0", "gzip"],
    ["identity", undefined],
  ]) {
    const reply = await page.request.get(url, { headers: { "accept-encoding": offer } });
    expect(reply.headers()["content-encoding"]).toBe(encoding);
    expect(reply.headers()["cache-control"]).toContain("immutable");
    bodies.push(await reply.body());
  }
  expect(bodies.every((body) => body.equals(bodies[2]))).toBe(true);
});
