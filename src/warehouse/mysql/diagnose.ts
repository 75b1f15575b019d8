import { describeError } from '../../telemetry/secrets.ts';
import type { Finding, Session } from '../warehouse.ts';

const HARMLESS = ['USAGE', 'SELECT', 'SHOW VIEW', 'SHOW DATABASES', 'REPLICATION CLIENT'];

export async function diagnose(session: Session): Promise<Finding[]> {
  try {
    const [[login, version] = []] = await session.query('SELECT current_user(), version()');
    // This lists the privileges of the active roles too.
    const grants = await session.query('SHOW GRANTS');
    const privileges = grants.flatMap(
      ([grant]) => /^GRANT ([A-Z_, ]+) ON /.exec(grant?.replace(/ \(`.*?`\)/g, '') ?? '')?.[1]?.split(', ') ?? [],
    );
    const more = [...new Set(privileges)].filter((privilege) => !HARMLESS.includes(privilege));
    const remedy = "Contracts' SQL runs as this login, so use one that can only read.";
    return [
      { level: 'ok', message: `Connected to MySQL ${String(version)} as ${String(login)}.` },
      more.length > 0
        ? { level: 'warning', message: `${String(login)} also has ${more.slice(0, 5).join(', ')}. ${remedy}` }
        : { level: 'ok', message: `${String(login)} can only read.` },
    ];
  } catch (error) {
    return [{ level: 'error', message: describeError(error) }];
  } finally {
    await session.close();
  }
}
