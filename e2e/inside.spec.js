// What lies inside a frame: its render targets, the history of a pixel, and ray-tracing structures.

import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./fixtures.js";
import { HEADLESS, record, report, workloads } from "./harness.js";
import { picture, settled } from "./page.js";

/** The width and height of the bands' image. */
const SIDE = 72;

/** The red, green and blue of the picture that is shown. */
function colourAt(page, x, y) {
  return page.locator(".stage img").evaluate(
    async (image, [x, y]) => {
      await image.decode();
      const context = new OffscreenCanvas(1, 1).getContext("2d");
      context.drawImage(image, -x, -y);
      return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    },
    [x, y],
  );
}

async function pickPixel(page, x, y) {
  const box = await page.locator(".stage img").boundingBox();
  await page.mouse.click(box.x + ((x + 0.5) * box.width) / SIDE, box.y + ((y + 0.5) * box.height) / SIDE);
}

test("a target is shown after any erg, and a pixel selects the ergs that changed it", async ({ page, bands }) => {
  await page.goto(bands.url);
  const panel = page.getByRole("region", { name: "Targets" });
  const shows = (x, y, colour) => expect.poll(() => colourAt(page, x, y).catch(() => null)).toEqual(colour);
  await expect(panel).toContainText("Output after erg 10");
  await shows(70, 5, [0, 0, 255]);

  await page.getByRole("button", { name: "The erg before" }).click();
  await expect(panel).toContainText(`selected ergs changed 1,296 pixels`);
  await shows(30, 5, [255, 192, 63]);
  await shows(70, 5, [0, 85, 0]);
  await page.getByLabel("Highlight").uncheck();
  await shows(70, 5, [0, 255, 0]);

  await page.getByLabel("Channels").selectOption("changes");
  await expect(panel).toContainText("Up to 3 ergs");
  await shows(30, 5, [250, 235, 130]);
  await page.getByRole("combobox", { name: "Target" }).selectOption("1");
  await expect(panel).toContainText("R16G16B16A16_SFLOAT");
  await shows(3, 5, [255, 255, 255]);
  await page.getByLabel("Channels").selectOption("r");
  await settled(page);
  await page.getByRole("button", { name: "Fit range" }).click();
  await expect(page.getByLabel("Shown as white")).toHaveValue("8");
  await shows(3, 5, [137, 137, 137]);

  await page.locator(".stage").hover();
  await page.mouse.wheel(0, -100);
  await expect(page).toHaveURL(/zoom=/);
  await pickPixel(page, 22, 40);
  await expect(panel).toContainText("Pixel 22, 40");
  await expect(page).toHaveURL(/sel=e6,e8&/);
  await page.reload();
  await expect(panel.getByRole("row").last()).toHaveText(
    /8 vkCmdDraw.*band.frag.*before2\s+4\s+6\s+1after5\s+2\s+3\s+1/,
  );
  await page.getByRole("tab", { name: "Shaders" }).click();
  await expect(page.getByRole("row", { name: /band.frag/ })).toBeVisible();
});

test("a target that is drawn to later opens after its first erg", async ({ page, serve, folder }) => {
  const file = join(folder, "targets.ergs");
  record(file, "--snapshots", "demo --size 32 --frames 3");
  const targets = report(file, "targets");
  const early = targets[0];
  const late = targets.findLast((target) => target.first_erg > early.last_erg);
  const server = await serve(["view", file, ...HEADLESS]);
  await page.goto(server.url);
  const panel = page.getByRole("region", { name: "Targets" });
  const choice = page.getByRole("combobox", { name: "Target" });
  await expect(panel).toContainText("after erg");
  await choice.selectOption(`${early.id}`);
  await expect(panel).toContainText(`${early.name} after erg ${early.last_erg}`);
  await page.getByRole("button", { name: "The erg before" }).click();
  await expect(panel).not.toContainText(`after erg ${early.last_erg}`);
  await choice.selectOption(`${late.id}`);
  await expect(panel).toContainText(`${late.name} after erg ${late.first_erg}`);
  await picture(page, "targets-later");
});

test("a running program tells why draws do not show at a pixel", async ({ page, serve, folder }) => {
  const program = [workloads, "case", "bands", "--size", `${SIDE}`, "--frames", "0"];
  const live = await serve([
    "record",
    "-o",
    join(folder, "pixels.ergs"),
    "--live",
    "--snapshots",
    ...HEADLESS,
    "--",
    ...program,
  ]);
  await page.goto(live.url);
  await page.getByRole("button", { name: "Snapshots" }).click();
  await expect(page.getByRole("region", { name: "Targets" })).toContainText("Output after erg");
  await pickPixel(page, 22, 40);
  await page.getByRole("button", { name: "Test this pixel" }).click();
  await expect(page.locator(".plain .doubtful")).toHaveText([
    "Failed the depth test",
    "Discarded",
    "Failed the stencil test",
  ]);
});

test("the boxes of a scene turn, and its tables join the selection", async ({ page, girders }) => {
  await page.goto(girders.url);
  await page.getByRole("tab", { name: "Rays" }).click();
  const panel = page.getByRole("region", { name: "Rays" });
  await expect(panel).toContainText("Scene has 66 instances, which overlap by 56.6%.");
  await expect(panel).toContainText("Up to 2 boxes");
  await panel.getByRole("button", { name: "5 Cube and 64 Girder", exact: true }).click();
  const boxes = panel.getByRole("img");
  const before = await boxes.screenshot();
  await boxes.press("ArrowLeft");
  await expect(page).toHaveURL(/instances=5,64&turn=-18,22,0/);
  expect(await boxes.screenshot()).not.toEqual(before);
  await page.reload();
  await expect(panel).toContainText("Outlined: 5 Cube and 64 Girder");

  await page.getByRole("tab", { name: "Trace calls" }).click();
  await expect(panel.getByRole("row", { name: /laden.rgen/ })).toContainText(
    /12 B≈ 136 Bno–warm 64 Bdim 64 Bpixel 8 B/,
  );
  await page.getByRole("tab", { name: "Structures" }).click();
  await expect(page.getByText("builds and updates of the whole capture")).toBeVisible();
  await panel.getByRole("button", { name: "build in erg 0" }).click();
  await expect(page).toHaveURL(/scope=all&sel=e0&/);
  await expect(panel.getByRole("row")).toHaveCount(2);
});
