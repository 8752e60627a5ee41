import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));
const browsers = ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath);

export default defineConfig({
  testDir: ".",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 45_000 },
  forbidOnly: true,
  reporter: "list",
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
