import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram, freePort, serverProcess } from '../support/servers.ts';
import { CHART, must, run } from './helm.ts';

/** Lets the API server store one of the Prometheus Operator's kinds. It does not check the fields. */
function looseDefinition(kind) {
  const [plural, group] = [`${kind.toLowerCase()}s`, 'monitoring.coreos.com'];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind, plural }, scope: 'Namespaced', versions },
  };
}

/** A real etcd and kube-apiserver on loopback. With no controller or kubelet, no pod ever runs. */
export async function startCluster() {
  const folder = mkdtempSync(join(tmpdir(), 'tripline-cluster-'));
  const [client, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const [server, token] = [`https://127.0.0.1:${port}`, randomUUID()];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(join(folder, 'sa.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(join(folder, 'tokens.csv'), `${token},admin,1,system:masters\n`);
  const kubeconfig = {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(folder, 'certs/apiserver.crt') } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  };
  const env = { HOME: folder, KUBECONFIG: join(folder, 'kubeconfig') };
  writeFileSync(env.KUBECONFIG, JSON.stringify(kubeconfig), { mode: 0o600 });
  const kubectl = (args, input) => must(run('kubectl', args, { env, input }));

  const serve = (program, flags, ready) =>
    serverProcess({
      command: findProgram(program),
      args: Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
      options: { cwd: folder, env },
      ready,
      signal: 'SIGKILL',
    });
  const etcd = serve(
    'etcd',
    {
      'listen-client-urls': client,
      'advertise-client-urls': client,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    },
    () => fetch(`${client}/health`),
  );
  const api = serve(
    'kube-apiserver',
    {
      'etcd-servers': client,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      'endpoint-reconciler-type': 'none',
      'cert-dir': 'certs',
      'token-auth-file': 'tokens.csv',
      'authorization-mode': 'RBAC',
      'service-cluster-ip-range': '10.0.0.0/24',
      'service-account-issuer': server,
      'service-account-key-file': 'sa.key',
      'service-account-signing-key-file': 'sa.key',
    },
    () => kubectl(['get', '--raw', '/readyz']),
  );
  async function remove() {
    await Promise.all([api.stop(), etcd.stop()]);
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    await etcd.start();
    await api.start();
    const items = ['ServiceMonitor', 'PrometheusRule'].map(looseDefinition);
    await kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  } catch (error) {
    await remove();
    throw error;
  }

  let namespaces = 0;
  /** A new namespace at the `restricted` Pod Security level, for one release named tripline. */
  async function namespace(program = 'helm') {
    const name = `data${++namespaces}`;
    const within = (args, input) => kubectl(['-n', name, ...args], input);
    const helm = (args, input) => run(program, ['-n', name, ...args], { env, input });
    const apply = (kind, metadata, rest) =>
      within(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind, metadata, ...rest }));
    const level = (mode) => [`pod-security.kubernetes.io/${mode}`, 'restricted'];
    await apply('Namespace', { name, labels: Object.fromEntries(['enforce', 'warn'].map(level)) });
    return {
      kubectl: within,
      helm,
      apply,
      upgrade: (values) =>
        must(helm(['upgrade', '--install', '--reset-values', 'tripline', CHART, '-f', '-'], JSON.stringify(values))),
      get: async (kind, object) =>
        JSON.parse((await within(['get', kind, object, '-o', 'json', '--ignore-not-found'])) || 'null'),
      setStatus: (kind, object, status) =>
        within(['patch', kind, object, '--subresource=status', '--type=merge', '-p', JSON.stringify({ status })]),
    };
  }
  return { namespace, remove };
}
