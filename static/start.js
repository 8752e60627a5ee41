import start from "./viewer.js";

start().catch((error) => {
  document.getElementById("loading").textContent = `Ergscope could not start: ${error.message}`;
});
