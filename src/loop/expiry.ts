/** What follows from a block that a topic's retention will end, or has ended. */
import type { Expiry } from '../enforce/enforcer.ts';
import type { Condition } from '../store/alerts.ts';
import type { AuditAction } from '../store/audit-actions.ts';
import type { EnforcementRow } from '../store/enforcement.ts';

/** Whether retention has left nothing of an enforcer's block. */
export function hasLapsed({ block, status }: Pick<EnforcementRow, 'block' | 'status'>): boolean {
  return status === 'pending' && block?.expiry?.lapsed.length === (block?.tables.length ?? -1);
}

/** What the audit log should hear of. */
export function newsOfExpiry(before: Expiry | undefined, after: Expiry | undefined): AuditAction | undefined {
  if ((after?.lapsed.length ?? 0) > (before?.lapsed.length ?? 0)) return 'block-lapsed';
  return after?.isNear && !before?.isNear ? 'block-expiring' : undefined;
}

/** The first page may have been put aside long ago, and a pager hears no updates. So each step has an alert of its own. */
export function expiringBlocks(rows: EnforcementRow[]): Condition[] {
  return rows.flatMap(({ contract_id: id, enforcer, access, block, detail, read_back }) => {
    const { isNear = false, lapsed = [] } = (access === 'blocked' ? block?.expiry : undefined) ?? {};
    const alert = (step: string, title: string, advice: string): Condition => ({
      topic: `${step}:${enforcer}:${id}`,
      kind: 'block',
      severity: 'critical',
      title,
      notes: [...(read_back ? [detail] : []), advice],
      contracts: [id],
    });
    const near = alert(
      'expiring',
      `The block of ${id} will end before its records expire`,
      "Its readers will then get the bad records too. Deal with the cause now, or lengthen the topic's retention.",
    );
    const ended = alert(
      'lapsed',
      `The block of ${id} has ended, so that no record expires unread`,
      'Its readers now get the bad records too. The gate stays shut.',
    );
    return [...(isNear ? [near] : []), ...(lapsed.length > 0 ? [ended] : [])];
  });
}
