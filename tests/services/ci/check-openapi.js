// Reads a JSON list of exchanges on stdin, and prints where each departs from GitHub's OpenAPI description.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

import Ajv from "ajv";

/** @typedef {{method: string, target: string, request: unknown, status: number, reply: unknown}} Exchange */

const file = createRequire(import.meta.url).resolve("@octokit/openapi/generated/api.github.com.json");

/**
 * Turns OpenAPI 3.0's schemas into JSON Schema, and closes every object so that an invented field is an error.
 * @param {string} _key
 * @param {any} node
 */
function tighten(_key, node) {
  if (node?.nullable === true && node.enum) node.enum = [...new Set([...node.enum, null])];
  if (typeof node?.nullable === "boolean" && !node.type) {
    const { nullable, ...rest } = node;
    return nullable ? { anyOf: [rest, { type: "null" }] } : rest;
  }
  if (node?.type === "object" && node.properties) node.additionalProperties ??= false;
  return node;
}

const { paths, components } = JSON.parse(readFileSync(file, "utf8"), tighten);
const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, allErrors: true });
ajv.addSchema({ components }, "github");

/** @param {any} node */
const resolve = (node) => (node?.$ref ? node.$ref.split("/").slice(2).reduce((at, key) => at[key], components) : node);

/**
 * The operation with the longest template that fits.
 * @param {string} method
 * @param {string} path
 */
function findOperation(method, path) {
  const fits = ([template, item]) => {
    const parameters = item[method]?.parameters?.map(resolve) ?? [];
    const pattern = (_, name) => (parameters.find((p) => p.name === name)?.["x-multi-segment"] ? ".+" : "[^/]+");
    return item[method] && new RegExp(`^${template.replace(/\{(\w+)\}/g, pattern)}$`).test(path);
  };
  return Object.entries(paths).filter(fits).sort(([a], [b]) => b.length - a.length)[0]?.[1][method];
}

/**
 * @param {any} described A request body or a response.
 * @param {unknown} value
 * @returns {string[]}
 */
function schemaErrors(described, value) {
  const schema = resolve(described)?.content?.["application/json"]?.schema;
  if (!schema || value === null) return [];
  const validate = ajv.compile(JSON.parse(JSON.stringify(schema).replaceAll('"#/components', '"github#/components')));
  return validate(value) ? [] : validate.errors.map((e) => `${e.instancePath} ${e.message} ${JSON.stringify(e.params)}`);
}

/**
 * @param {Exchange} exchange
 * @returns {string[]}
 */
function departures({ method, target, request, status, reply }) {
  const [path, query] = target.split("?");
  const operation = findOperation(method.toLowerCase(), path);
  if (!operation) return ["no such operation"];
  if (!operation.responses[status]) return [`no such status: ${status}`];
  const known = (operation.parameters ?? []).map((parameter) => resolve(parameter).name);
  const unknown = [...new URLSearchParams(query).keys()].filter((name) => !known.includes(name));
  return [
    ...unknown.map((name) => `no such parameter: ${name}`),
    ...schemaErrors(operation.requestBody, request),
    ...schemaErrors(operation.responses[status], reply),
  ];
}

for (const exchange of JSON.parse(readFileSync(0, "utf8"))) {
  for (const departure of departures(exchange)) console.log(`${exchange.method} ${exchange.target}: ${departure}`);
}
