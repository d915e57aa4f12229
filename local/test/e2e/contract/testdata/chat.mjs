// A chat that shows cards, made of the official MCP client and the host side of MCP Apps.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { AppBridge, PostMessageTransport, buildAllowAttribute, getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";
import jsQR from "jsqr";

// The extension's policy for a view that declares none.
const policy = "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'none'";

const client = new Client({ name: "chat", version: "1" });
const bridges = [];
let tools;

const chat = (window.chat = {
  calls: [], links: [], problems: [],
  opensLinks: true, refusesCalls: false,
  // How many times faster than real time the cards' clocks run. If they do, no call waits.
  speed: 1,

  async connect(url, token) {
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
    ({ tools } = await client.listTools());
  },

  async show(toolName, result) {
    const { contents: [view] } = await client.readResource({ uri: getToolUiResourceUri(tools.find((tool) => tool.name === toolName)) });
    const frame = document.createElement("iframe");
    frame.sandbox = "allow-scripts";
    frame.allow = buildAllowAttribute(view._meta.ui.permissions);
    document.body.append(frame);

    const bridge = new AppBridge(null, { name: "chat", version: "1" }, { openLinks: {}, serverTools: {}, serverResources: {} }, { hostContext: { theme: "light" } });
    bridges.push(bridge);
    bridge.onerror = (error) => chat.problems.push(String(error));
    bridge.onreadresource = (params) => client.readResource(params);
    bridge.oncalltool = (params) => {
      chat.calls.push({ ...params.arguments, name: params.name, at: performance.now() / 1000 * chat.speed });
      if (chat.refusesCalls) throw new Error("Too many requests");
      return client.callTool(chat.speed === 1 ? params : { ...params, arguments: { ...params.arguments, waitSeconds: 0 } });
    };
    bridge.onopenlink = async ({ url }) => (chat.links.push(url), { isError: !chat.opensLinks });
    bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
    const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
    await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
    frame.srcdoc = view.text.replace("<head>", `<head><meta http-equiv="Content-Security-Policy" content="${policy}"><script>(${instrument})(${chat.speed})</script>`);
    await initialized;
    await bridge.sendToolInput({ arguments: {} });
    await (result ? bridge.sendToolResult(result) : bridge.sendToolCancelled({}));
  },

  setTheme(theme) {
    document.documentElement.style.colorScheme = theme;
    for (const bridge of bridges) bridge.setHostContext({ theme });
  },

  tearDown: () => Promise.all(bridges.map((bridge) => bridge.teardownResource({}))),

  // scan reads the QR code in a screenshot.
  async scan(png) {
    const image = await createImageBitmap(new Blob([Uint8Array.from(atob(png), (c) => c.charCodeAt(0))]));
    const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return jsQR(canvas.getImageData(0, 0, image.width, image.height).data, image.width, image.height)?.data ?? "";
  },
});

// instrument runs in a card before its own script.
function instrument(speed) {
  const now = Date.now, started = now(), later = setTimeout;
  Date.now = () => started + (now() - started) * speed;
  // The wait for the host's answer stays as it is, since the instance runs in real time.
  window.setTimeout = (run, delay, ...args) => later(run, args.length ? delay : delay / speed, ...args);
  window.problems = [];
  for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
    addEventListener(type, (event) => window.problems.push(String(event.message ?? event.reason ?? event.blockedURI)));
  }
}
