/** Which ACLs a blocked topic needs, and whom they stop. In Kafka a DENY beats every ALLOW, and neither binds a super user. */
import type { Acl } from '../../kafka/acls.ts';
import type { Exception } from '../enforcer.ts';
import { sorted } from '../spared.ts';
import type { Made } from './ledger.ts';

export const EVERYONE = 'User:*';
/** Everyone who connects without a login. */
export const ANONYMOUS = 'User:ANONYMOUS';
const ALL_BUT_READ = ['WRITE', 'CREATE', 'DELETE', 'ALTER', 'DESCRIBE', 'DESCRIBE_CONFIGS', 'ALTER_CONFIGS'] as const;

/** A bare name is a user's. */
export const principalOf = (name: string): string => (/^(User|Group):/.test(name) ? name : `User:${name}`);
export const nameOf = (principal: string): string => principal.replace(/^User:/, '');

export const readersIn = (acls: Acl[]): string[] =>
  sorted(
    acls.flatMap(({ permission, operation, principal }) =>
      permission === 'ALLOW' && ['READ', 'ALL'].includes(operation) ? principal : [],
    ),
  );

export const bearsOn = (resource: string, { name, pattern }: Acl): boolean =>
  pattern === 'PREFIXED' ? resource.startsWith(name) : name === resource || name === '*';

export interface Facts {
  topic: string;
  /** Other people's ACLs that bear on it, with wildcards and prefixes. */
  foreign: Acl[];
  /** The ACLs of all consumer groups. */
  groups: Acl[];
  /** As principals. */
  spared: string[];
  superUsers: string[];
  /** Whether the broker opens a topic without ACLs to everyone. Undefined if that is not known. */
  allowsEveryone: boolean | undefined;
}

export interface Plan {
  wanted: Made[];
  /** Principals. */
  blocked: string[];
  leaks: Exception[];
  refusal?: string;
}

export function planTopic({ topic, foreign, groups, spared, superUsers, allowsEveryone }: Facts): Plan {
  const acl = (permission: Made['permission'], operation: Made['operation'], principal: string): Made => ({
    kind: 'made',
    topic,
    principal,
    operation,
    permission,
  });
  const withoutLogin: Exception[] = spared.includes(ANONYMOUS)
    ? [
        {
          who: 'anyone without a login',
          why: `${ANONYMOUS} is spared, as it must be unless each of Tripline's URLs has a login`,
        },
      ]
    : [];
  if (foreign.length === 0) {
    if (allowsEveryone === undefined) {
      const refusal =
        `${topic} has no ACL, and on some brokers its first one would lock out the producers and the checks too. ` +
        "Set the enforcer's allowEveryone to the broker's allow.everyone.if.no.acl.found, or give the topic ACLs.";
      return { wanted: [], blocked: [], leaks: [], refusal };
    }
    if (!allowsEveryone)
      return {
        wanted: [],
        blocked: [],
        leaks: [{ who: 'super users', why: `nobody else may read ${topic}, and no ACL binds them` }],
      };
    // The first ACL shuts everyone out of everything, so all but reading is given back.
    const wanted = [
      ...ALL_BUT_READ.map((operation) => acl('ALLOW', operation, EVERYONE)),
      ...spared.map((principal) => acl('ALLOW', 'READ', principal)),
    ];
    return { wanted, blocked: [EVERYONE], leaks: withoutLogin };
  }

  const allowed = readersIn(foreign);
  // To deny everyone would stop the checks. A consumer needs a group, so the groups' ACLs name most of them.
  const readers = sorted([...allowed, ...(allowed.includes(EVERYONE) ? readersIn(groups) : [])]);
  const plan: Plan = { wanted: [], blocked: [], leaks: allowed.includes(ANONYMOUS) ? withoutLogin : [] };
  for (const principal of readers.filter((each) => each === EVERYONE || !spared.includes(each))) {
    const leak = (why: string, who = nameOf(principal)): number => plan.leaks.push({ who, why });
    if (principal === EVERYONE)
      leak(`an ACL lets ${EVERYONE} read ${topic}, so only readers that an ACL names are denied`, 'anyone else');
    else if (superUsers.includes(principal)) leak('a super user');
    else if (!principal.startsWith('User:')) leak('not a user, and the checks may be among its members');
    else {
      plan.blocked.push(principal);
      plan.wanted.push(acl('DENY', 'READ', principal));
    }
  }
  return plan;
}
