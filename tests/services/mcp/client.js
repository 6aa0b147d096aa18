// Drives a server with the official TypeScript SDK, and prints what it saw as JSON.
// Usage: client.js (v1|legacy|auto) bearer URL TOKEN | (v1|legacy|auto) stdio COMMAND...
const [mode, how, target, ...rest] = process.argv.slice(2);

const modules =
  mode === "v1"
    ? ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js"]
    : ["client", "client/stdio"];
const loaded = await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)));
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign({}, ...loaded);

const transport =
  how === "stdio"
    ? new StdioClientTransport({ command: target, args: rest })
    : new StreamableHTTPClientTransport(new URL(target), {
        requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } },
      });
const client = new Client({ name: "exhibit-tests", version: "1" }, { versionNegotiation: { mode } });
await client.connect(transport);

// Listing comes first, so that the client checks each result against the tool's `outputSchema`.
const { tools } = await client.listTools();
const answer = await client.callTool({ name: "list_services", arguments: { start: "now-1h", end: "now" } });
const refusal = await client.callTool({ name: "list_services", arguments: {} });
const health = await client.readResource({ uri: "exhibit://health" });
const prompt = await client.getPrompt({ name: "investigate_service", arguments: { service: "checkout" } });
const seen = {
  version: client.getNegotiatedProtocolVersion?.() ?? transport.protocolVersion,
  tools: tools.map((tool) => tool.name),
  answer: answer.structuredContent,
  refused: refusal.isError,
  resources: health.contents.length,
  messages: prompt.messages.length,
};
await client.close();
console.log(JSON.stringify(seen));
