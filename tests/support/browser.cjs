// Run by vscode.py. Starts code-server and Chromium, and runs each line of input as the body of an async function
// of `page`. It prints one line of JSON for each, and ends both programs when its input ends.
const { spawn } = require("node:child_process");
const { createInterface } = require("node:readline");

const [tools, code, chromium, failurePicture] = process.argv.slice(2);
const playwright = require(`${tools}/node_modules/playwright-core`);
const AsyncFunction = (async () => {}).constructor;

async function addressOf(server) {
  for await (const line of createInterface(server.stdout)) {
    const address = /listening on (http:\S+)/.exec(line)?.[1];
    if (address) return address;
  }
  throw new Error("code-server ended");
}

async function main() {
  const flags = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
  const server = spawn(code, flags, { detached: true, stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => process.kill(-server.pid, "SIGKILL"));
  const [baseURL, browser] = await Promise.all([
    addressOf(server),
    playwright.chromium.launch({ executablePath: chromium }),
  ]);
  server.stdout.resume();
  const page = await browser.newPage({ baseURL, viewport: { width: 1180, height: 640 } });
  page.setDefaultTimeout(120_000); // only turns a hang into a failure, with a picture

  for await (const line of createInterface(process.stdin)) {
    try {
      console.log(JSON.stringify({ result: await new AsyncFunction("page", JSON.parse(line))(page) }));
    } catch (error) {
      await page.screenshot({ path: failurePicture });
      console.log(JSON.stringify({ error: `${error.message}\nSee ${failurePicture}` }));
    }
  }
  await browser.close();
}

main().then(() => process.exit());
