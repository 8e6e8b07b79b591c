// Profiles this Node process with V8's profiler, and writes its stacks into $WAGGLE_ANALYSIS when it exits.
const fs = require("node:fs");
const { Session } = require("node:inspector");
const { SourceMap } = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");

const session = new Session();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");

// Returns, by each script's id, a function that gives the source's file and line for a place in the script.
function sourceMaps() {
  const maps = new Map();
  session.on("Debugger.scriptParsed", ({ params: { scriptId, url, sourceMapURL } }) => {
    if (!sourceMapURL || url.includes("/node_modules/")) return;
    try {
      const script = url.startsWith("file:") ? url : pathToFileURL(url);
      const isInline = sourceMapURL.startsWith("data:");
      const address = isInline ? script : new URL(sourceMapURL, script);
      const text = isInline ? Buffer.from(sourceMapURL.split(",")[1], "base64") : fs.readFileSync(address);
      const payload = JSON.parse(text);
      const map = new SourceMap(payload);
      const root = payload.sourceRoot ? payload.sourceRoot.replace(/\/?$/, "/") : "";
      maps.set(scriptId, (line, column) => {
        const { originalSource, originalLine } = map.findEntry(line - 1, column);
        const source = originalSource && new URL(root + originalSource, address);
        return source && `${decodeURIComponent(source.pathname)}:${originalLine + 1}`;
      });
    } catch {
      // A script whose map is missing or broken keeps its own name.
    }
  });
  session.post("Debugger.enable"); // It announces every script that has been loaded.
  return maps;
}

function write({ nodes }) {
  const maps = sourceMaps();
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const lines = [];
  const pending = nodes[0].children?.map((id) => [id, ""]) ?? [];
  for (const [id, above] of pending) {
    const { callFrame, hitCount, positionTicks, children = [] } = byId.get(id);
    if (callFrame.url.endsWith("profile.cjs")) continue;
    const file = callFrame.url.startsWith("file:") ? fileURLToPath(callFrame.url) : callFrame.url || "node:";
    const first = callFrame.lineNumber + 1;
    // V8 gives a column only for a function's start. A line's last mapping stands for any other line.
    const place = (line) => maps.get(callFrame.scriptId)?.(line, line === first ? callFrame.columnNumber : 2 ** 30);
    const name = callFrame.functionName.replaceAll(";", "") || "<anonymous>";
    const at = (line) => `${above}${name} (${place(line) || `${file}:${line}`})`;
    for (const { line, ticks } of positionTicks ?? [{ line: first, ticks: hitCount }]) {
      if (ticks) lines.push(`${at(line)} ${ticks}`);
    }
    for (const child of children) pending.push([child, `${at(first)};`]);
  }
  fs.appendFileSync(`${process.env.WAGGLE_ANALYSIS}/${process.pid}.stacks`, `${lines.join("\n")}\n`);
}

process.on("exit", () => session.post("Profiler.stop", (problem, answer) => problem || write(answer.profile)));
