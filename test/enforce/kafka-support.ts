import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import kafkajs from 'kafkajs';
import { openKafkaAcls } from '../../src/enforce/kafka/enforcer.ts';
import { kafkaSettings } from '../../src/enforce/kafka/settings.ts';
import { until } from '../support/programs.ts';

const { AclResourceTypes, AclOperationTypes, AclPermissionTypes, ResourcePatternTypes } = kafkajs;

/** An ACL as kafkajs takes it. A name that ends in a star is a prefix. */
export const acl = (permission, user, operation, name, resource = 'TOPIC') => ({
  resourceType: AclResourceTypes[resource],
  resourceName: name.replace(/(?<=.)\*$/, ''),
  resourcePatternType: /.\*$/.test(name) ? ResourcePatternTypes.PREFIXED : ResourcePatternTypes.LITERAL,
  principal: user.includes(':') ? user : `User:${user}`,
  host: '*',
  operation: AclOperationTypes[operation],
  permissionType: AclPermissionTypes[permission],
});

/** With an unsigned token, any name can log in. */
export function tokenOf(user) {
  const part = (json) => Buffer.from(JSON.stringify(json)).toString('base64url');
  return `${part({ alg: 'none' })}.${part({ sub: user, exp: Math.floor(Date.now() / 1000) + 3600 })}.`;
}

/** An administrator of a broker's ACLs, and its readers, all through kafkajs. */
export function aclPeer(kafka) {
  const list = (filter) =>
    kafka.admin(async (admin) => {
      const any = { resourceType: 1, resourcePatternType: 1, operation: 1, permissionType: 1 };
      const { resources } = await admin.describeAcls({ ...any, ...filter });
      return resources
        .flatMap(({ acls, resourceName }) => acls.map((each) => JSON.stringify({ resourceName, ...each })))
        .sort();
    });
  const settled = (acls, count) => until(async () => (await list(acls.at(-1))).length === count, 'the ACLs');

  function as(user) {
    const value = tokenOf(user);
    return new kafkajs.Kafka({
      brokers: [`127.0.0.1:${kafka.saslPort}`],
      sasl: { mechanism: 'oauthbearer', oauthBearerProvider: async () => ({ value }) },
      logLevel: kafkajs.logLevel.NOTHING,
      connectionTimeout: 20_000,
    });
  }

  /** For single requests, where kafkajs's consumer would take seconds to join a group. */
  function withCluster(client, work) {
    const create = Object.getOwnPropertySymbols(client).find(({ description }) =>
      description.endsWith('createCluster'),
    );
    return kafka.using(client[create]({ allowAutoTopicCreation: false }), work);
  }

  return {
    list,
    as,
    add: (...acls) => kafka.admin((admin) => admin.createAcls({ acl: acls })).then(() => settled(acls, 1)),
    remove: (...filters) => kafka.admin((admin) => admin.deleteAcls({ filters })).then(() => settled(filters, 0)),
    /** By a real fetch. */
    canRead: (user, topic) =>
      withCluster(as(user), ({ brokerPool }) =>
        brokerPool.seedBroker
          .fetch({ topics: [{ topic, partitions: [{ partition: 0, fetchOffset: '0', maxBytes: 1 }] }], maxWaitTime: 0 })
          .then(
            () => true,
            (error) => (error.type === 'TOPIC_AUTHORIZATION_FAILED' ? false : Promise.reject(error)),
          ),
      ),
    commit: (groupId, topic, offset) =>
      withCluster(kafka.as(), async (cluster) => {
        await cluster.refreshMetadata();
        const topics = [{ topic, partitions: [{ partition: 0, offset: String(offset) }] }];
        await (
          await cluster.findGroupCoordinator({ groupId })
        ).offsetCommit({ groupId, groupGenerationId: -1, memberId: '', topics });
      }),
  };
}

export const openEnforcer = (settings, urls?) =>
  openKafkaAcls(kafkaSettings.parse({ type: 'kafka', scope: ['*'], ...settings }), '.', urls);

/** A way to a broker that can be shut. */
export async function relayTo(port) {
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    for (const [one, other] of [
      [near, far],
      [far, near],
    ])
      one.on('error', () => other.destroy()).pipe(other);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const own = server.address().port;
  return {
    port: own,
    stop: () => void server.close(),
    start: () => once(server.listen(own, '127.0.0.1'), 'listening'),
  };
}
