// Runs JavaScript cells in the sandbox. It speaks to its host as interpreter.py does.
const fs = require("node:fs");
const { createRequire } = require("node:module");
const util = require("node:util");
const vm = require("node:vm");

const SHOWN = 20000;
const incoming = fs.openSync(process.argv[2], "r");
const outgoing = fs.openSync(process.argv[3], "w");
let unread = Buffer.alloc(0);
let printed = "";

function receive() {
  while (!unread.includes(10)) {
    const chunk = Buffer.alloc(65536);
    const size = fs.readSync(incoming, chunk);
    if (!size) process.exit();
    unread = Buffer.concat([unread, chunk.subarray(0, size)]);
  }
  const line = unread.subarray(0, unread.indexOf(10));
  unread = unread.subarray(line.length + 1);
  return JSON.parse(line);
}

const send = (message) => fs.writeFileSync(outgoing, JSON.stringify(message) + "\n");

function print(text) {
  printed += text;
  if (printed.length > 2 * SHOWN) printed = printed.slice(0, SHOWN) + printed.slice(-SHOWN);
  return true;
}

function call(tool, named = {}) {
  send({ tool, arguments: named });
  const { worked, ...answer } = receive();
  if (!worked) throw new Error(answer.text);
  return answer;
}

async function run(code) {
  try {
    // Only a function can await, so such a cell keeps just what it puts on globalThis.
    const value = await vm.runInThisContext(awaits(code) ? `(async () => {${code}\n})()` : code, "cell");
    if (value !== undefined) print(util.inspect(value));
    return true;
  } catch (problem) {
    print(String(problem));
    return false;
  }
}

function awaits(code) {
  try {
    return !new vm.Script(code);
  } catch {
    return /\bawait\b/.test(code);
  }
}

process.stdout.write = process.stderr.write = print;
process.on("uncaughtException", (problem) => print(`${problem}\n`));
globalThis.require = createRequire(`${process.cwd()}/`);
globalThis.tools = new Proxy({}, { get: (_, tool) => (typeof tool === "string" && tool !== "then" ? (named) => call(tool, named) : undefined) });

(async () => {
  for (;;) {
    const worked = await run(receive().code);
    send({ printed, worked });
    printed = "";
  }
})();
