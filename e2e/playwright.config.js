import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));
const browsers = ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath);

export default defineConfig({
  testDir: ".",

  timeout: 120_000,
  expect: { timeout: 15_000 },
  forbidOnly: true,
  reporter: "list",
  // scripts/test runs these one after the other, so that a test that compares with a clock has the machine to itself.
  projects: [
    { name: "parallel", grepInvert: /@wall-clock/ },
    { name: "alone", grep: /@wall-clock/, workers: 1 },
  ],
  workers: 2,
  use: {
    viewport: { width: 1280, height: 720 },
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: {
      // Without one on the path, Playwright uses the build that scripts/setup downloaded.
      executablePath: process.env.CHROMIUM ?? browsers.find(existsSync),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
      ],
    },
  },
});
