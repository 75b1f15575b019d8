import { absent, denied } from './account.ts';
import { compilation, Failure } from './engine.ts';

const NAME = String.raw`(?:"(?:[^"]|"")+"|[a-z_][\w$]*)`;
const PARTS = {
  path: `(${NAME}(?:\\.${NAME})*)`,
  principal: `((?:ROLE|USER|SHARE|DATABASE ROLE) ${NAME}(?:\\.${NAME})?)`,
  like: "(?: LIKE '([^']*)')?",
  privileges: '([A-Z, ]+?)',
  kind: '(TABLE|VIEW|DYNAMIC TABLE)',
  kinds: '(VIEW|MATERIALIZED VIEW|(?:DYNAMIC |EXTERNAL |ICEBERG )?TABLE)S',
};

const privilegesIn = (list) =>
  list.startsWith('ALL') ? ['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'REFERENCES'] : list.split(', ');

const namesIn = (text) =>
  text
    .match(new RegExp(NAME, 'gi'))
    .map((name) => (name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name.toUpperCase()));
export const nameIn = (text) => namesIn(text)[0];

function principalIn(text) {
  const [, kind, name] = /^(DATABASE ROLE|\w+) (.*)/is.exec(text);
  return `${kind.toUpperCase().replace(' ', '_')}:${namesIn(name).join('.')}`;
}
const kindOf = (principal) => principal.slice(0, principal.indexOf(':'));
const bare = (principal = ':') => principal.slice(principal.indexOf(':') + 1);
const isLike = (name, pattern = '%') =>
  new RegExp(`^${pattern.replaceAll('_', '.').replaceAll('%', '.*')}$`, 'isu').test(name);

function listing(rows) {
  const names = Object.keys(rows[0] ?? { status: '' });
  return {
    rowtype: names.map((name) =>
      ['created_on', 'now'].includes(name) ? { name, type: 'timestamp_ltz', scale: 3 } : { name, type: 'text' },
    ),
    rowset: rows.map((row) => names.map((name) => (row[name] === undefined ? null : String(row[name])))),
  };
}

/** The statements that never reach DuckDB. Each gets the session, its active roles and the pattern's groups. */
function commandsOf(account, engine) {
  const placeOf = ({ database, schema }, text) =>
    [database, schema].slice(0, 3 - namesIn(text).length).concat(namesIn(text));
  const hasSchema = (place) => account.schemas.some((each) => String(each) === String(place));
  const grantee = (principal) => ({ granted_to: kindOf(principal), grantee_name: bare(principal) });
  const visible = (active) => [...account.objects.values()].filter((object) => account.sees(active, object));
  function ofKind(session, active, kind, path) {
    const object = account.find(active, placeOf(session, path));
    if (object.kind !== kind) throw compilation('002203', `Object found is of type '${object.kind}', not '${kind}'.`);
    return object;
  }
  /** Grants and the time of creation stay with the table, and no future grant applies. */
  async function rename(object, place) {
    await engine.rename(object.place, place);
    account.objects.delete(JSON.stringify(object.place));
    account.objects.set(JSON.stringify(place), Object.assign(object, { place }));
  }
  const isIn = (path, place) => namesIn(path).every((name, at) => name === place[at]);

  return {
    'USE SECONDARY ROLES NONE'(session) {
      if (session.isRestricted)
        throw new Failure(
          '003107',
          'SQL execution error:\nCurrent session is restricted. USE ROLE not allowed.',
          '42501',
        );
      session.secondaryRoles = false;
    },
    'SELECT current_secondary_roles\\(\\)'({ user, role, secondaryRoles }) {
      const held = account.memberships.filter(([each, holder]) => secondaryRoles && holder === user && each !== role);
      return [
        {
          roles: JSON.stringify({ roles: held.map(([each]) => bare(each)).join(), value: secondaryRoles ? 'ALL' : '' }),
        },
      ];
    },
    'SELECT current_timestamp\\(\\) AS now': () => [{ now: ((Date.now() - account.clientsAhead) / 1000).toFixed(3) }],
    'ALTER TABLE {path} RENAME TO {path}': (session, active, from, to) =>
      rename(ofKind(session, active, 'TABLE', from), placeOf(session, to)),
    async 'ALTER TABLE {path} SWAP WITH {path}'(session, active, ...paths) {
      const [one, other] = paths.map((path) => ofKind(session, active, 'TABLE', path));
      const [first, second] = [one.place, other.place];
      await rename(one, [...first, 'between']);
      await rename(other, first);
      await rename(one, second);
    },
    'ALTER SESSION SET (.*)'(session, _, list) {
      for (const [, name, text, word] of list.matchAll(/(\w+) = (?:'([^']*)'|(\w+))/g))
        session.parameters[name] = text ?? word;
    },
    'USE SCHEMA {path}'(session, _, path) {
      if (!hasSchema(namesIn(path)))
        throw compilation('002043', 'Object does not exist, or operation cannot be performed.');
      [session.database, session.schema] = namesIn(path);
    },
    'SELECT current_version\\(\\), current_warehouse\\(\\)': ({ warehouse }) => [{ version: '9.0.0', warehouse }],
    'SELECT current_warehouse\\(\\) AS name': ({ warehouse }) => [{ name: warehouse }],
    'CREATE SCHEMA {path}': ({ database }, _, path) =>
      void account.schemas.push([database, ...namesIn(path)].slice(-2)),
    'DROP SCHEMA {path}'({ database }, _, path) {
      account.schemas = account.schemas.filter((each) => String(each) !== String([database, nameIn(path)]));
    },
    'CREATE {principal}( TYPE = .*)?'(_, __, principal, properties = '') {
      account.principals.add(principalIn(principal));
      if (properties.includes('DEFAULT_SECONDARY_ROLES = ()'))
        account.withoutSecondaryRoles.add(principalIn(principal));
    },
    'DROP {principal}': (_, __, principal) => account.drop(principalIn(principal)),

    'SHOW TERSE SCHEMAS{like} IN DATABASE {path}'(_, __, like, path) {
      const own = account.schemas.filter(([database]) => database === nameIn(path));
      if (own.length === 0) throw absent('Database', nameIn(path));
      return own.filter(([, name]) => isLike(name, like)).map(([, name]) => ({ name }));
    },
    'SHOW TERSE OBJECTS{like} IN (?:SCHEMA|DATABASE) {path}': (_, active, like, path) =>
      visible(active)
        .filter(({ place }) => isIn(path, place) && isLike(place[2], like))
        .map(({ created, place, kind }) => ({
          created_on: `${1_700_000_000 + created}.000`,
          name: place[2],
          schema_name: place[1],
          kind: kind.split(' ').at(-1),
        })),
    'SHOW TABLES IN SCHEMA {path}': (_, active, path) =>
      visible(active)
        .filter(({ place, kind }) => isIn(path, place) && kind.endsWith('TABLE'))
        .map(({ created, place, kind, external }) => ({
          ...{ created_on: `${1_700_000_000 + created}.000`, name: place[2], kind: 'TABLE' },
          ...{ is_external: external ? 'Y' : 'N', is_dynamic: kind === 'DYNAMIC TABLE' ? 'Y' : 'N' },
        })),
    async 'SHOW COLUMNS IN (?:SCHEMA|TABLE) {path}'(_, active, path) {
      const rows = [];
      for (const { place } of visible(active).filter((each) => isIn(path, each.place))) {
        for (const { name, type } of await engine.columns(place))
          rows.push({ table_name: place[2], column_name: name, data_type: JSON.stringify({ type }) });
      }
      return rows;
    },
    /** The token grows with each DML statement. The manual promises nothing for a change of columns. */
    'SELECT (SYSTEM\\$LAST_CHANGE_COMMIT_TIME\\(.*)'(session, active, calls) {
      const names = [...calls.matchAll(/\('((?:[^']|'')*)'\)/g)].map(([, name]) => name.replaceAll("''", "'"));
      const token = (name) =>
        1_700_000_000_000_000_000n + BigInt(account.find(active, placeOf(session, name)).commits ?? 0);
      return [Object.fromEntries(names.map((name, at) => [`token${at}`, token(name)]))];
    },
    async 'ALTER TABLE {path} ADD COLUMN {path} int'(session, active, path, column) {
      await engine.addColumn(ofKind(session, active, 'TABLE', path).place, nameIn(column));
    },
    'SELECT table_schema, table_name FROM {path}\\.information_schema\\.tables'(_, active, path) {
      if (!account.schemas.some(([database]) => database === nameIn(path))) throw absent('Database', nameIn(path));
      const places = visible(active).map(({ place }) => place);
      return [[nameIn(path), 'INFORMATION_SCHEMA', 'TABLES'], ...places]
        .filter(([database]) => database === nameIn(path))
        .map(([, TABLE_SCHEMA, TABLE_NAME]) => ({ TABLE_SCHEMA, TABLE_NAME }));
    },
    'SHOW VIEWS IN ACCOUNT': (_, active) =>
      visible(active)
        .filter(({ kind }) => kind === 'VIEW')
        .map(({ place: [database_name, schema_name, name], owner, text, secure }) => ({
          ...{ name, database_name, schema_name, owner: bare(owner), owner_role_type: kindOf(owner) },
          ...{ text: secure && !active.has(owner) ? '' : text, is_secure: secure, is_materialized: false },
        })),
    async 'DESCRIBE TABLE {path}'(session, active, path) {
      const { place, declared } = account.find(active, placeOf(session, path));
      return (await engine.columns(place)).map(({ name, type }) => ({ name, type: declared[name] ?? type }));
    },
    'SHOW (ROLES|USERS){like}': (_, __, kind, like) =>
      [...account.principals]
        .filter((each) => `${kindOf(each)}S` === kind && isLike(bare(each), like))
        .map((each) => ({ name: bare(each) })),

    'SHOW GRANTS ON ACCOUNT': () =>
      [...account.managers].map((role) => ({ privilege: 'MANAGE GRANTS', ...grantee(role) })),
    'SHOW GRANTS ON {kind} {path}'(session, active, _, path) {
      const { owner, grants, kind } = account.find(active, placeOf(session, path));
      return [{ privilege: 'OWNERSHIP', grantee: owner, grantor: owner, option: true }, ...grants].map((each) => ({
        ...{
          privilege: each.privilege,
          granted_on: kind.replace(' ', '_'),
          ...grantee(each.grantee),
          grant_option: each.option,
        },
        ...{ granted_by: bare(each.grantor), granted_by_role_type: each.grantor ? kindOf(each.grantor) : '' },
        is_inherited: each.inherited ?? false,
      }));
    },
    'SHOW GRANTS OF {principal}'(_, __, text) {
      const role = account.principal(principalIn(text));
      return account.memberships.filter(([each]) => each === role).map(([, holder]) => grantee(holder));
    },
    'SHOW GRANTS TO {principal}'(_, __, text) {
      const role = account.principal(principalIn(text));
      const roles = account.memberships.filter(([, holder]) => holder === role);
      return [
        ...roles.map(([each]) => ({ privilege: 'USAGE', granted_on: kindOf(each), name: `"${bare(each)}"` })),
        ...[...account.objects.values()].flatMap(({ owner, grants, kind, place }) =>
          [{ privilege: 'OWNERSHIP', grantee: owner }, ...grants]
            .filter((each) => each.grantee === role)
            .map(({ privilege }) => ({ privilege, granted_on: kind, name: place.join('.') })),
        ),
      ];
    },
    'SHOW FUTURE GRANTS IN (SCHEMA|DATABASE) {path}': (_, __, ___, path) =>
      account.futureGrants
        .filter(({ container }) => container === namesIn(path).join('.'))
        .map((each) => ({
          privilege: each.privilege,
          grant_on: each.kind.replace(' ', '_'),
          grant_to: kindOf(each.grantee),
          grantee_name: bare(each.grantee),
        })),

    'GRANT MANAGE GRANTS ON ACCOUNT TO {principal}': (_, __, role) => void account.managers.add(principalIn(role)),
    'GRANT {principal} TO {principal}': (_, __, ...pair) =>
      void account.memberships.push(pair.map((each) => account.principal(principalIn(each)))),
    'GRANT {privileges} ON FUTURE {kinds} IN (?:SCHEMA|DATABASE) {path} TO {principal}'(
      _,
      active,
      list,
      kind,
      path,
      to,
    ) {
      if (!account.manages(active)) throw denied(path);
      const [container, principal] = [namesIn(path).join('.'), account.principal(principalIn(to))];
      for (const privilege of privilegesIn(list))
        account.futureGrants.push({ privilege, kind, container, grantee: principal });
    },
    'GRANT SELECT ON ALL {kinds} IN SCHEMA {path} TO {principal}'(_, active, kind, path, to) {
      for (const object of visible(active).filter((each) => each.kind === kind && isIn(path, each.place)))
        account.grant(active, object, 'SELECT', account.principal(principalIn(to)), false);
    },
    'GRANT (?:USAGE|OWNERSHIP) ON (?:WAREHOUSE|DATABASE|SCHEMA) {path} TO {principal}(?: REVOKE CURRENT GRANTS)?'(
      _,
      active,
      path,
      to,
    ) {
      if (!account.manages(active)) throw denied(path);
      account.principal(principalIn(to));
    },
    'GRANT OWNERSHIP ON TABLE {path} TO {principal} REVOKE CURRENT GRANTS'(session, active, path, to) {
      const object = ofKind(session, active, 'TABLE', path);
      if (!account.manages(active) && !active.has(object.owner)) throw denied(path);
      Object.assign(object, {
        owner: account.principal(principalIn(to)),
        grants: object.grants.filter(({ inherited }) => inherited),
      });
    },
    'GRANT {privileges} ON {kind} {path} TO {principal}( WITH GRANT OPTION)?'(
      session,
      active,
      list,
      kind,
      path,
      to,
      option,
    ) {
      const [object, principal] = [ofKind(session, active, kind, path), account.principal(principalIn(to))];
      for (const privilege of privilegesIn(list)) account.grant(active, object, privilege, principal, Boolean(option));
    },
    'REVOKE {privileges} ON {kind} {path} FROM {principal}(?: RESTRICT|( CASCADE))?'(
      session,
      active,
      list,
      kind,
      path,
      from,
      cascade,
    ) {
      const [object, principal] = [ofKind(session, active, kind, path), account.principal(principalIn(from))];
      for (const privilege of privilegesIn(list))
        account.revoke(active, object, privilege, principal, Boolean(cascade));
    },
  };
}

/** Runs one statement in a session, and gives its result as it goes on the wire. */
export function interpreter(account, engine) {
  const commands = Object.entries(commandsOf(account, engine)).map(([pattern, run]) => [
    new RegExp(`^${pattern.replace(/\{(\w+)\}/g, (_, part) => PARTS[part])}$`, 'is'),
    run,
  ]);
  const done = [{ status: 'Statement executed successfully.' }];

  return async (session, text, binds) => {
    // A user's own grants count only with secondary roles, and then so do all of its roles.
    const active = account.below(session.role, ...(session.secondaryRoles ? [session.user] : []));
    for (const [pattern, run] of commands) {
      const groups = pattern.exec(text.trim());
      if (groups) return listing((await run(session, active, ...groups.slice(1))) ?? done);
    }

    const ignoresCase = session.parameters.QUOTED_IDENTIFIERS_IGNORE_CASE === 'TRUE';
    const isDynamic = /^CREATE (?:OR REPLACE )?DYNAMIC TABLE /.test(text);
    const isClone = /^CREATE .* CLONE /.test(text);
    const plain = isDynamic
      ? text.replace(/DYNAMIC (TABLE \S+) .*? AS /, '$1 AS ')
      : isClone
        ? text.replace(/ CLONE (\S+)( COPY GRANTS)?$/, ' AS SELECT * FROM $1')
        : text;
    const sql = ignoresCase ? plain.replace(/"[^"]*"/g, (name) => name.toUpperCase()) : plain;
    const { verb, target, reads, ...plan } = await engine.translate(sql, session.database, session.schema);
    if (!session.warehouse)
      throw new Failure('000606', 'No active warehouse selected in the current session.', '57P03');
    for (const place of reads) account.require(active, 'SELECT', place);
    const key = JSON.stringify(target);
    if (verb === 'CREATE') {
      if (!account.schemas.some((each) => String(each) === String(target.slice(0, 2))))
        throw absent('Schema', target[1]);
      if (account.objects.has(key) && plan.ifAbsent) return listing(done);
      if (account.objects.has(key) && !plan.replace)
        throw compilation('002002', `Object '${target[2]}' already exists.`);
    } else if (target) account.require(active, verb, target);

    const result = await engine.run(plan.sql, session.parameters.TIMEZONE, binds);
    if (verb === 'DROP') account.objects.delete(key);
    const written = verb !== 'CREATE' && account.objects.get(key);
    if (written) written.commits = (written.commits ?? 0) + 1;
    if (verb === 'CREATE') {
      const [kind, declared] = [isDynamic ? 'DYNAMIC TABLE' : plan.kind, plan.declared];
      const facts = { kind, declared, text, reads: kind === 'VIEW' ? reads : [], secure: / SECURE VIEW /i.test(text) };
      const source = account.objects.get(key) ?? (isClone ? account.objects.get(JSON.stringify(reads[0])) : undefined);
      account.create(session.role, target, facts, / COPY GRANTS\b/i.test(text) ? source : undefined);
    }
    return result;
  };
}
