import { dirname, join } from 'node:path';
import { findProgram, freePort, serverProcess } from './programs.ts';

/** An Apicurio Registry of the caller's own, in memory, or the one that `TRIPLINE_TEST_REGISTRY` names. */
export async function startRegistry() {
  const port = await freePort();
  const running = process.env.TRIPLINE_TEST_REGISTRY;
  const url = running ?? `http://127.0.0.1:${port}/apis/ccompat/v6`;
  const call = async (method: string, path: string, body?: object) => {
    const headers = { 'content-type': 'application/vnd.schemaregistry.v1+json' };
    const reply = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    if (!reply.ok) throw new Error(`${path}: ${reply.status} ${await reply.text()}`);
    return reply.json();
  };
  const settings = {
    'quarkus.http.host': '127.0.0.1',
    'quarkus.http.port': port,
    'quarkus.oidc.tenant-enabled': false,
    'registry.enable.sentry': false,
  };
  const server = serverProcess({
    command: findProgram('java') ?? 'java',
    args: [
      ...['-Xmx256m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'],
      ...Object.entries(settings).map(([name, value]) => `-D${name}=${value}`),
      ...[
        '-jar',
        join(dirname(findProgram('apicurio') ?? '.'), '../apicurio/apicurio-registry-app-2.3.1.Final-runner.jar'),
      ],
    ],
    ready: () => call('GET', '/subjects'),
    signal: 'SIGKILL',
    patience: 240_000,
  });
  if (!running) await server.start();
  return {
    url,
    call,
    stop: server.stop,
    /** Returns the schema's id. */
    async register(subject: string, schemaType: string, schema: string | object, references: object[] = []) {
      const text = typeof schema === 'string' ? schema : JSON.stringify(schema);
      return (await call('POST', `/subjects/${subject}/versions`, { schema: text, schemaType, references })).id;
    },
  };
}
