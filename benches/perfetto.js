// Times how long the Perfetto UI takes to open a trace and draw all of its tracks.
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { pipeline } from "node:stream";
import { inFreshBrowser } from "./browser.js";

const TYPES = {
  ".html": "text/html", ".js": "text/javascript", ".css": "text/css",
  ".json": "application/json", ".wasm": "application/wasm", ".svg": "image/svg+xml",
};
// The UI looks for a local RPC server and for Google's hosts; keep it to our own server.
const CSP = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:";
const QUIET_MS = 300; // the UI must stay idle this long; the wait is not counted

/** Serve the UI at / and the trace at /trace, uncompressed, on loopback. */
async function serve(ui, trace) {
  const sockets = [];
  const server = http.createServer((req, res) => {
    const { pathname } = new URL(req.url, "http://127.0.0.1");
    const file = pathname === "/trace" ? trace : path.join(ui, pathname === "/" ? "index.html" : pathname);
    const stat = fs.statSync(file, { throwIfNoEntry: false });
    if (!stat?.isFile()) return res.writeHead(404).end();
    res.writeHead(200, {
      "Content-Type": TYPES[path.extname(file)] ?? "application/octet-stream",
      "Content-Length": stat.size,
      "Cache-Control": file === trace ? "no-store" : "max-age=3600", // or the Wasm is fetched twice
      "Content-Security-Policy": CSP,
    });
    pipeline(fs.createReadStream(file), res, () => {});
  });
  server.on("connection", (socket) => sockets.push(socket));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    bytes: () => sockets.reduce((sum, socket) => sum + socket.bytesWritten, 0),
    close: () => { server.closeAllConnections(); server.close(); },
  };
}

/** Runs in the page: wait for the load, expand every group, wait until its slices are drawn. */
async function untilDrawn(quietMs) {
  const settle = async (ready, holdMs) => {
    for (let since = null; ; await new Promise((resolve) => setTimeout(resolve, 20))) {
      const dialog = document.querySelector(".pf-modal-dialog, .modal-dialog");
      if (dialog) throw new Error(`UI dialog: ${dialog.textContent.replace(/\s+/g, " ").slice(0, 300)}`);
      since = ready() ? (since ?? performance.now()) : null;
      if (since !== null && performance.now() - since >= holdMs) return Math.round(since);
    }
  };
  const loaded_ms = await settle(() => window.app?.trace && !window.app.isLoadingTrace, 0);
  const { trace } = window.app;
  for (const track of trace.workspace.flatTracks) track.expand();
  window.raf.scheduleFullRedraw();
  const open_ms = await settle(() => document.querySelector(".pf-track__title")
    && trace.engine.numRequestsPending === 0 && !window.raf.hasPendingRedraws, quietMs);
  return { open_ms, loaded_ms };
}

/** Runs in the page, after the timing: what did the UI really import? */
async function imported() {
  const { engine, traceInfo } = window.app.trace;
  const rows = await engine.query("select count(*) as n from slice");
  return { slices: rows.firstRow({ n: 0 }).n, import_errors: traceInfo.importErrors };
}

export async function openInPerfetto(ui, trace) {
  const server = await serve(ui, trace);
  try {
    return await inFreshBrowser(async (page) => {
      await page.goto(`${server.origin}/#!/viewer?url=${server.origin}/trace`, { waitUntil: "domcontentloaded" });
      const { open_ms: ms } = await page.evaluate(untilDrawn, QUIET_MS);
      return { ms, ...(await page.evaluate(imported)), bytes: server.bytes() };
    });
  } finally {
    server.close();
  }
}
