import { draftTables, type Drafts, type DraftsRequest } from '../../authoring/infer/drafts.ts';
import { inferOn } from '../../authoring/infer/infer.ts';
import { initialise, type Started } from '../../authoring/infer/init.ts';
import type { Known } from '../../authoring/infer/model.ts';
import { isPattern } from '../../authoring/infer/tables.ts';
import { readTold } from '../../authoring/infer/told.ts';
import { openAt } from '../../authoring/source.ts';
import { InputError } from '../../contract/problem.ts';
import { shellWord } from '../../text/words.ts';
import type { WarehouseOptions } from '../../warehouse/warehouse.ts';
import { renderDrafts } from '../render/drafts.ts';
import { timeOption, type Configured } from '../shared/options.ts';
import {
  columns,
  EXIT,
  indent,
  paint,
  plain,
  remark,
  report,
  type ExitCode,
  type Formatted,
} from '../shared/output.ts';

interface DraftOptions extends Formatted, WarehouseOptions {
  server: string;
  loads?: string;
  timezone?: string;
  add: boolean;
}

function requestOf(
  table: string,
  options: DraftOptions,
): Pick<DraftsRequest, 'table' | 'onStep' | 'onTable'> & { loads: Known['loads']; timezone: Known['timezone'] } {
  if (table.trim() === '') throw new InputError("The table's name is empty.");
  const { loads, timezone } = readTold(options);
  return {
    table: table.trim(),
    loads,
    timezone,
    onStep: process.stderr.isTTY ? remark : undefined,
    onTable: (name, place, total) => remark(`[${place}/${total}] ${name}`),
  };
}

const exitCodeOf = ({ tables }: Drafts): ExitCode =>
  tables.some(({ outcome }) => outcome === 'failed') ? EXIT.noVerdict : EXIT.ok;

interface InferOptions extends DraftOptions {
  source: string;
  at?: string;
  out?: string;
}

export async function infer(table: string, options: InferOptions): Promise<ExitCode> {
  const { source, server, out, add } = options;
  const given = requestOf(table, options);
  const request = { ...given, source, server, now: timeOption('--at', options.at, given.timezone) ?? new Date() };
  if (out?.trim() === '') throw new InputError('--out is empty. If it comes from a variable, set that.');
  if (add && out === undefined) throw new InputError('--add needs --out: the contract to add to, or its folder.');
  const warehouse = await openAt(source, options);
  try {
    if (out === undefined && !isPattern(warehouse, request.table)) {
      const { profile, proposals, contract } = await inferOn(warehouse, request);
      report(options, { profile, proposals, contract }, () => [contract.trimEnd()]);
      return EXIT.ok;
    }
    const drafts = await draftTables(warehouse, { ...request, out, add });
    const texts = drafts.tables.flatMap((each) => (each.outcome === 'failed' ? [] : (each.contract?.trimEnd() ?? [])));
    report(options, drafts, () => (out === undefined ? [texts.join('\n---\n')] : renderDrafts(drafts)));
    if (out === undefined)
      remark([...renderDrafts(drafts), '', 'To save each in a file, give --out FOLDER.'].join('\n'));
    return exitCodeOf(drafts);
  } finally {
    await warehouse.close();
  }
}

interface InitOptions extends DraftOptions, Configured {
  source?: string;
  enforcer?: string;
}

export async function init(table: string, options: InitOptions): Promise<ExitCode> {
  const started = await initialise({
    ...options,
    ...requestOf(table, options),
    now: new Date(),
    environment: process.env,
  });
  report(options, started, () => [
    ...renderDrafts(started),
    ...(started.wroteConfig ? ['', ...nextSteps(started, options)] : []),
  ]);
  return exitCodeOf(started);
}

function nextSteps({ config, tables, id = '', variables }: Started, { enforcer }: InitOptions): string[] {
  const tripline = process.env.npm_command === 'exec' ? 'npx tripline' : 'tripline';
  const option = config === 'tripline.yaml' ? '' : ` --config ${shellWord(config)}`;
  const steps = [
    ...variables.map((each) => [
      `export ${each.name}=...`,
      `the URL of ${each.option}, which is kept out of the files`,
    ]),
    [`${tripline} doctor${option}`, 'tries each connection, and says what is missing'],
    [`${tripline} serve${option}`, 'checks every five minutes; the console is at http://127.0.0.1:8470'],
    [`${tripline} status${tables.length > 1 ? '' : ` ${shellWord(id)}`}`, 'in another terminal'],
  ];
  const effect =
    enforcer === undefined
      ? 'A breach then shuts `tripline gate`. To block readers too, the config needs an enforcer.'
      : 'A breach then blocks its readers.';
  return [
    `Wrote ${plain(config)}.`,
    'A draft says what the data has been. It is checked, and blocks nobody. Read it, and then:',
    '',
    ...indent(columns(steps.map(([command = '', why = '']) => [plain(command), paint('dim', `# ${why}`)]))),
    '',
    'When you trust a contract, set its status to active.',
    effect,
  ];
}
