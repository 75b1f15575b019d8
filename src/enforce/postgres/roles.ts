import { getOrAdd } from '../../text/lists.ts';
import { matching } from '../grants/names.ts';
import { PUBLIC } from './grant.ts';

export interface Role {
  id: number;
  name: string;
  superuser: boolean;
  /** It has BYPASSRLS, which its members do not inherit. */
  bypassesPolicies: boolean;
  /** It may log in to this database. */
  login: boolean;
  /** The roles whose privileges it has, itself included. */
  inherits: number[];
  /** The roles that it can `SET ROLE` to, itself included. */
  becomes: number[];
  /** The role that `ALTER ROLE ... SET role` starts its sessions in. */
  startsAs: string | null;
}

/** The server's roles, and what their memberships imply. */
export class Roles {
  readonly all: Role[];
  /** The role that the enforcer runs as. */
  readonly self: Role;
  readonly #byId: Map<number, Role>;
  readonly #byName: Map<string, Role>;
  readonly #members = new Map<string, ReadonlySet<number>>();

  constructor(all: Role[], self: Role) {
    this.all = all;
    this.self = self;
    this.#byId = new Map(all.map((role) => [role.id, role]));
    this.#byName = new Map(all.map((role) => [role.name, role]));
  }

  get(id: number): Role | undefined {
    return this.#byId.get(id);
  }

  named(name: string): Role | undefined {
    return this.#byName.get(name);
  }

  /** Finds a name that a person typed: exactly, else by the one name that differs only in case. */
  find(name: string): Role | undefined {
    const found = matching(this.all, name, (role) => role.name);
    return found.length === 1 ? found[0] : undefined;
  }

  /** The roles that a person named, and their members. */
  listed(names: string[]): ReadonlySet<number> {
    return this.withMembers(names.flatMap((name) => this.find(name)?.id ?? []));
  }

  nameOf(id: number): string {
    return id === PUBLIC ? 'PUBLIC' : (this.get(id)?.name ?? String(id));
  }

  /** The roles that a session of `role` can run as. */
  guises(role: Role): Role[] {
    return role.becomes.flatMap((id) => this.get(id) ?? []);
  }

  /** These roles, and all who can use their privileges by inheritance or by `SET ROLE`. */
  withMembers(groups: number[]): ReadonlySet<number> {
    const isMember = (role: Role): boolean =>
      this.guises(role).some(({ inherits }) => inherits.some((id) => groups.includes(id)));
    return getOrAdd(this.#members, groups.join(), () => new Set(this.all.filter(isMember).map(({ id }) => id)));
  }

  /** Whether the role is, or is a member of, a predefined role such as `pg_read_all_data`. */
  has(role: Role, predefined: string): boolean {
    const group = this.named(predefined);
    return group !== undefined && role.inherits.includes(group.id);
  }

  readsEverything(role: Role): boolean {
    return role.superuser || this.has(role, 'pg_read_all_data');
  }

  /** Whether the role may look up names in a schema on which `grantees` hold USAGE. */
  mayUse(role: Role, grantees: number[]): boolean {
    return this.readsEverything(role) || this.has(role, 'pg_write_all_data') || isAmong(role, grantees);
  }
}

/** Whether a privilege given to these grantees reaches the role. */
export function isAmong(role: Role, grantees: number[]): boolean {
  return grantees.some((id) => id === PUBLIC || role.inherits.includes(id));
}
